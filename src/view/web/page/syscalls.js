// The system calls of a trace, with the stack of one beside them.
import { matcher } from "sonde/app.js";
import { placesOf, TRUNCATED } from "sonde/capture.js";
import { h, memoize, show } from "sonde/dom.js";
import { count, duration, nameCell, numberCell } from "sonde/format.js";
import { List, sortButton } from "sonde/list.js";

/** @typedef {import("sonde/app.js").App} App */

/** @type {(app: App) => {element: HTMLElement, fill: (moment?: number) => void}} */
function createStack(app) {
	const { capture } = app;
	const { places, files } = capture;
	/** @type {{func: number, where: string}[]} */
	let frames = [];
	const list = new List({
		label: "Stack",
		columns: "minmax(0, 3fr) minmax(0, 2fr)",
		onOpen: index => app.select(frames[index].func),
		cells: index => [
			nameCell(capture.functions[frames[index].func]),
			h("span", { class: "faint", title: frames[index].where }, frames[index].where),
		],
	});
	show(list.head, [h("span", {}, "Stack, innermost first")]);

	/** @param {number} place */
	const frameOf = place => ({
		func: places.func[place],
		where: places.line[place]
			? `${files[places.file[place]].split("/").pop()}:${places.line[place]}`
			: capture.functions[places.func[place]].image,
	});
	return {
		element: list.element,
		fill(moment) {
			const stack = placesOf(
				capture,
				moment === undefined ? 0 : capture.entries.stack[capture.moments.entry[moment]],
			);
			frames = stack.places.map(frameOf);
			if (stack.isTruncated) frames.push({ func: TRUNCATED, where: "" });
			list.fill(frames.length);
		},
	};
}

/** @type {(app: App) => import("sonde/app.js").View} */
export function createSyscalls(app) {
	const { moments, entries, threads, syscalls } = app.capture;
	const stack = createStack(app);
	const lines = syscalls.lines.split("\n");
	/** @type {number[]} */
	let rows = [];
	const list = new List({
		label: "System calls",
		columns: "92px 76px 130px minmax(0, 5fr) minmax(0, 2fr)",
		onPick: index => stack.fill(rows[index]),
		cells(index) {
			const moment = rows[index];
			const thread = threads[entries.thread[moments.entry[moment]]];
			const [call, result] = lines[moment].split("\t");
			return [
				numberCell(`${(moments.time[moment] / 1e6).toFixed(3)} ms`),
				numberCell(duration(syscalls.duration[moment])),
				h("span", { class: "faint" }, `${thread.name} ${thread.tid}`),
				h("code", { title: call }, call),
				h(
					"code",
					{ title: result, class: result.startsWith("-1 ") ? "worse" : "" },
					result,
				),
			];
		},
	});
	const input = h("input", {
		type: "search",
		placeholder: "Filter, as in openat|ENOENT",
		"aria-label": "Filter the calls",
		oninput: () => app.go({ filter: input.value }, !app.state.filter),
	});
	const summary = h("span", { class: "faint" });

	const sort = (/** @type {string} */ order) => app.go({ order });

	/** @param {string} order */
	function arrange(order) {
		const key = order.endsWith("time") ? moments.time : syscalls.duration;
		const sign = order === "time" || order === "-duration" ? 1 : -1;
		rows.sort((a, b) => sign * (key[a] - key[b]));
		show(list.head, [
			sortButton({ title: "Time", key: "time", isText: true }, order, sort),
			sortButton({ title: "Duration", key: "duration" }, order, sort),
			...["Thread", "Call", "Result"].map(title => h("span", {}, title)),
		]);
		list.fill(rows.length, rows.length ? 0 : -1);
		stack.fill(rows[0]);
	}

	const fill = memoize((/** @type {unknown[]} */ ..._) => {
		const { sums, chosenNodes, tree, state } = app;
		const matches = matcher(state.filter);
		input.value = state.filter;
		rows = [...sums.moments].filter(
			moment =>
				(!state.filter || matches(lines[moment])) &&
				(!chosenNodes || chosenNodes[tree.ofEntry[moments.entry[moment]]]),
		);
		summary.textContent =
			`${count(rows.length)} of ${count(moments.entry.length)} calls` +
			(chosenNodes ? `, with ${app.capture.functions[app.chosen].short} in their stack` : "");
		arrange(state.order || "time");
	});
	return {
		element: h(
			"div",
			{ class: "pane" },
			h("div", { class: "bar" }, input, summary),
			h("div", { class: "syscalls" }, list.element, stack.element),
		),
		update: () => fill(app.sums, app.chosen, app.state.filter, app.state.order),
	};
}

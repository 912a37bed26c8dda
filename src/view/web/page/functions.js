// The table of functions, with the callers and the descendants of one of them beside it.
import { h, memoize, show } from "sonde/dom.js";
import { count, nameCell, numberCell, shareCell } from "sonde/format.js";
import { descendants } from "sonde/frames.js";
import { List, sortButton } from "sonde/list.js";

/**
 * @typedef {import("sonde/app.js").App} App
 * @typedef {import("sonde/app.js").View} View
 * @typedef {import("sonde/sums.js").Sums} Sums
 * @typedef {import("sonde/frames.js").Frame} Frame
 */

/** @type {(sums: Sums, marks: boolean[] | null, order: string) => number[]} */
function sortedFunctions({ capture: { functions }, tree, weight, samples, counts }, marks, order) {
	/** @type {Record<string, (a: number, b: number) => number>} */
	const orders = {
		self: (a, b) => weight.self[b] - weight.self[a],
		total: (a, b) => weight.total[b] - weight.total[a],
		calls: (a, b) => counts[b] - counts[a],
		name: (a, b) => tree.rank[a] - tree.rank[b],
		image: (a, b) => functions[a].image.localeCompare(functions[b].image),
	};
	const sign = order.startsWith("-") ? -1 : 1;
	const compare = new Map(Object.entries(orders)).get(order.replace("-", "")) ?? orders.self;
	return [...functions.keys()]
		.filter(func => samples.total[func] && (!marks || marks[func]))
		.sort((a, b) => sign * compare(a, b) || orders.total(a, b) || orders.name(a, b));
}

/** @type {(app: App) => View} */
function createTable(app) {
	const { capture } = app;
	const sorted = memoize(sortedFunctions);
	const order = () => app.state.sort || "self";
	const rows = () => sorted(app.sums, app.marks, order());

	const columns = [
		{ title: "Self", key: "self" },
		{ title: "Total", key: "total" },
		{ title: capture.measure.heading, key: "calls" },
		{ title: "Function", key: "name", isText: true },
		{
			title: capture.functions.some(func => func.isScript) ? "File" : "Image",
			key: "image",
			isText: true,
		},
	];
	const list = new List({
		label: "Functions",
		columns: "64px 64px 92px minmax(0, 5fr) minmax(0, 2fr)",
		onPick: index => app.select(rows()[index], !app.chosen),
		onOpen: () => app.go({ view: "code" }),
		cells(index) {
			const func = rows()[index];
			const { weight, samples } = app.sums;
			const number = numberCell(count(app.sums.counts[func]));
			number.title =
				`${count(samples.self[func])} self, ${count(samples.total[func])} ` +
				`total, in ${capture.measure.items}`;
			return [
				shareCell(weight.self[func] / weight.all),
				shareCell(weight.total[func] / weight.all),
				number,
				nameCell(capture.functions[func]),
				h("span", { class: "faint" }, capture.functions[func].image),
			];
		},
	});
	const setHeadings = memoize((/** @type {string} */ current) =>
		show(
			list.head,
			columns.map(column => sortButton(column, current, sort => app.go({ sort }))),
		),
	);
	const fill = memoize((/** @type {number[]} */ all, /** @type {number} */ chosen) =>
		list.fill(all.length, all.indexOf(chosen || app.subject)),
	);
	return {
		element: list.element,
		update() {
			setHeadings(order());
			fill(rows(), app.chosen);
		},
	};
}

/** @type {(list: List, columns: string[], title: string, func: import("sonde/app.js").Func) => void} */
function setFunctionHeading(list, columns, title, func) {
	show(list.head, [
		...columns.map(numberCell),
		h(
			"span",
			{ style: `grid-column: ${columns.length + 1} / -1` },
			`${title} of `,
			h("b", { title: func.name }, func.short),
		),
	]);
}

/** @type {(app: App) => View} */
function createCallers(app) {
	const { functions, measure } = app.capture;
	/** @type {import("sonde/sums.js").Edge[]} */
	let edges = [];
	const list = new List({
		label: "Callers",
		columns: `64px ${measure.hasCalls ? "92px" : ""} minmax(0, 5fr) minmax(0, 2fr)`,
		onOpen: index => app.select(edges[index].func),
		cells: index => [
			shareCell(edges[index].weight / app.sums.weight.all),
			measure.hasCalls && numberCell(count(edges[index].calls)),
			nameCell(functions[edges[index].func]),
			h("span", { class: "faint" }, functions[edges[index].func].image),
		],
	});
	const fill = memoize((/** @type {Sums} */ sums, /** @type {number} */ func) => {
		edges = func ? sums.edges(func, "callers") : [];
		setFunctionHeading(
			list,
			measure.hasCalls ? ["Total", "Calls"] : ["Total"],
			"Callers",
			functions[func],
		);
		list.fill(edges.length);
	});
	return { element: list.element, update: () => fill(app.sums, app.subject) };
}

/** @type {(app: App) => View} */
function createDescendants(app) {
	const { functions } = app.capture;
	/** @type {{frame: Frame, depth: number}[]} */
	let rows = [];
	const isOpen = (/** @type {number} */ index) => rows[index + 1]?.depth > rows[index].depth;

	/** @param {number} index */
	function toggle(index) {
		const { frame, depth } = rows[index];
		const end = rows.findIndex((row, i) => i > index && row.depth <= depth);
		const children = isOpen(index)
			? []
			: [...frame.children()].sort((a, b) => b.weight - a.weight);
		rows = rows.slice(0, index + 1).concat(
			children.map(child => ({ frame: child, depth: depth + 1 })),
			end < 0 ? [] : rows.slice(end),
		);
	}

	/** @type {(index: number) => true} */
	function flip(index) {
		toggle(index);
		list.fill(rows.length, index);
		return true;
	}

	const list = new List({
		label: "Descendants",
		columns: "64px 64px minmax(0, 1fr)",
		onOpen: index => app.select(rows[index].frame.func),
		onKey: (index, key) => key === (isOpen(index) ? "ArrowLeft" : "ArrowRight") && flip(index),
		cells(index) {
			const { frame, depth } = rows[index];
			const { all } = app.sums.weight;
			const twisty = h(
				"span",
				{
					class: "twisty",
					style: `margin-left: ${Math.min(depth, 24) * 10}px`,
					onclick: (/** @type {Event} */ event) => flip(index) && event.stopPropagation(),
				},
				isOpen(index) ? "▾" : frame.children().length ? "▸" : "",
			);
			return [
				shareCell(frame.self / all),
				shareCell(frame.weight / all),
				h("span", {}, twisty, nameCell(functions[frame.func])),
			];
		},
	});
	const fill = memoize((/** @type {Sums} */ sums, /** @type {number} */ func) => {
		rows = func ? [{ frame: descendants(sums, func), depth: 0 }] : [];
		// The hot path starts open, for as long as it has most of the time.
		for (
			let i = 0;
			i < 12 && rows[i]?.depth === i && rows[i].frame.weight > rows[0].frame.weight / 2;
			i++
		)
			toggle(i);
		setFunctionHeading(list, ["Self", "Total"], "Descendants", functions[func]);
		list.scroller.scrollTop = 0;
		list.fill(rows.length);
	});
	return { element: list.element, update: () => fill(app.sums, app.subject) };
}

/** @type {(app: App) => View} */
export function createFunctions(app) {
	const parts = [createTable(app), createCallers(app), createDescendants(app)];
	return {
		element: h("section", { class: "functions" }, ...parts.map(part => part.element)),
		update: () => parts.forEach(part => part.update()),
	};
}

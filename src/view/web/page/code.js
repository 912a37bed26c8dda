// A function's source and assembly, with the cost of each line and instruction in the selection.
import { FIRST_STACK } from "sonde/capture.js";
import { h, memoize, show } from "sonde/dom.js";
import { numberCell, shareCell } from "sonde/format.js";
import { List } from "sonde/list.js";
import { nodesWithin } from "sonde/tree.js";

/**
 * @typedef {import("sonde/app.js").App} App
 * @typedef {import("sonde/sums.js").Sums} Sums
 * @typedef {{self: number, total: number}} Cost
 * @typedef {Cost & {label: string, text: string, lines: string[], isTitle?: boolean}} Row
 */

const NO_COST = { self: 0, total: 0 };

/** @type {(file: number, line: number) => string} */
const lineKey = (file, line) => `${file}:${line}`;

/**
 * A line's self is its own code's, and its total also has what it inlines or calls.
 * @param {Sums} sums
 * @param {number} func
 */
function costsOf({ capture, tree, weight }, func) {
	const { places, stacks, entries, costs, arcs } = capture;
	/** @type {Map<string, Cost>} */
	const lines = new Map();
	/** @type {Map<number, Cost>} */
	const addresses = new Map();
	/** @type {Set<Cost>} */
	const counted = new Set();
	const containers = new Set([func]); // itself, and the functions that it is inlined into

	/** @type {<Key>(map: Map<Key, Cost>, key: Key, amount: number, isSelf: boolean) => void} */
	function add(map, key, amount, isSelf) {
		const cost = map.get(key) ?? { ...NO_COST };
		map.set(key, cost);
		cost.self += isSelf ? amount : 0;
		cost.total += counted.has(cost) ? 0 : amount;
		counted.add(cost);
	}

	/** @type {(innermost: number, amount: number, isRunning: boolean) => void} */
	function addFrame(innermost, amount, isRunning) {
		for (let place = innermost; place; place = places.outer[place]) {
			if (places.func[place] !== func) continue;
			add(
				lines,
				lineKey(places.file[place], places.line[place]),
				amount,
				isRunning && place === innermost,
			);
			add(addresses, places.address[place], amount, isRunning);
			isRunning = false;
			let container = place;
			while (places.outer[container]) container = places.outer[container];
			containers.add(places.func[container]);
		}
	}

	if (capture.measure.hasCalls) {
		costs.place.forEach((place, i) => {
			counted.clear();
			addFrame(place, costs.count[i], true);
		});
		arcs.site.forEach((site, i) => {
			counted.clear();
			if (places.func[arcs.callee[i]] !== func) addFrame(site, arcs.weight[i], false);
		});
		return { lines, addresses, containers };
	}
	const within = nodesWithin(tree, func);
	weight.ofEntry.forEach((amount, entry) => {
		if (!amount || !within[tree.ofEntry[entry]]) return;
		counted.clear();
		for (let stack = entries.stack[entry]; stack >= FIRST_STACK; stack = stacks.parent[stack])
			addFrame(stacks.place[stack], amount, stack === entries.stack[entry]);
	});
	return { lines, addresses, containers };
}

/**
 * Lines whose text is not in the page still get a row.
 * @type {(files: string[], sources: import("sonde/capture.js").Source[],
 *   costs: Map<string, Cost>) => Row[]}
 */
function sourceRows(files, sources, costs) {
	const texts = new Map(sources.map(({ file, lines }) => [file, new Map(lines)]));
	for (const key of costs.keys()) {
		const [file, line] = key.split(":").map(Number);
		const known = texts.get(file) ?? new Map();
		if (line) texts.set(file, known.set(line, known.get(line) ?? ""));
	}
	return [...texts].flatMap(([file, lines]) => [
		{ ...NO_COST, label: "", text: files[file], lines: [], isTitle: true },
		...[...lines]
			.sort((a, b) => a[0] - b[0])
			.map(([number, text]) => {
				const line = lineKey(file, number);
				return { ...(costs.get(line) ?? NO_COST), label: `${number}`, text, lines: [line] };
			}),
	]);
}

/**
 * A place has only the low 32 bits of its address. For a call, it is the last byte's.
 * @type {(instructions: import("sonde/capture.js").Instruction[], costs: Map<number, Cost>) => Row[]}
 */
function assemblyRows(instructions, costs) {
	const rows = instructions.map(([label, text, ...lines]) => ({
		...NO_COST,
		label,
		text,
		lines: lines.map(line => lineKey(...line)),
	}));
	const rowAt = new Map(rows.map(row => [parseInt(row.label.slice(-8), 16), row]));
	const others = [];
	for (const [address, cost] of [...costs].sort((a, b) => a[0] - b[0])) {
		let row;
		for (let back = 0; !row && back < 15; back++) row = rowAt.get(address - back);
		if (row) {
			row.self += cost.self;
			row.total += cost.total;
		} else {
			others.push({ ...cost, label: address.toString(16), text: "", lines: [] });
		}
	}
	return [...rows, ...others];
}

/**
 * @param {App} app
 * @param {string} title
 * @param {string} labelWidth
 * @param {(lines: string[]) => void} onPick
 */
function createListing(app, title, labelWidth, onPick) {
	/** @type {Row[]} */
	let rows = [];
	/** @type {string[]} */
	let linked = [];
	const isLinked = (/** @type {Row} */ row) => row.lines.some(line => linked.includes(line));
	const list = new List({
		label: title,
		columns: `64px 64px ${labelWidth} minmax(0, 1fr)`,
		onPick: index => onPick(rows[index].lines),
		cells(index) {
			const { self, total, label, text, isTitle } = rows[index];
			const { all } = app.sums.weight;
			const kind = isTitle ? "title" : isLinked(rows[index]) ? "linked" : total ? "" : "cold";
			return [
				shareCell(self / all),
				shareCell(total / all),
				h("code", { class: "number faint" }, label),
				h("code", { class: kind, title: text }, text),
			];
		},
	});
	show(list.head, [numberCell("Self"), numberCell("Total"), h("span"), h("span", {}, title)]);

	/** @param {(row: Row) => boolean} wants */
	function centreOnHottest(wants) {
		const heat = rows.map(row => (wants(row) ? 1 + row.self + row.total / 2 : 0));
		const index = heat.reduce((best, value, i) => (value > heat[best] ? i : best), 0);
		if (heat[index]) list.centre(index);
	}

	return {
		element: list.element,
		/** @param {Row[]} newRows */
		fill(newRows) {
			rows = newRows;
			linked = [];
			list.element.hidden = !rows.length;
			list.fill(rows.length);
			centreOnHottest(() => true);
		},
		/** @param {string[]} lines */
		link(lines) {
			linked = lines;
			list.moveTo(-1);
			centreOnHottest(isLinked);
		},
	};
}

/** @type {(app: App) => import("sonde/app.js").View} */
export function createCode(app) {
	const { functions, files, listings } = app.capture;
	const bar = h("div", { class: "bar" });
	/** @type {ReturnType<typeof createListing>[]} */
	const [source, assembly] = [
		createListing(app, "Source", "52px", lines => assembly.link(lines)),
		createListing(app, "Assembly", "84px", lines => source.link(lines)),
	];
	const fill = memoize((/** @type {Sums} */ sums, /** @type {number} */ func) => {
		const { lines, addresses, containers } = costsOf(sums, func);
		const notes = ["The page has no room for its code; `sonde annotate` shows it."];
		const listing = listings[func] ?? { notes, sources: [], instructions: [] };
		show(bar, [
			h("b", { title: functions[func].name }, functions[func].short),
			h("span", { class: "faint" }, functions[func].image),
			...listing.notes.map(note => h("span", { class: "missed", title: note }, note)),
		]);
		source.fill(sourceRows(files, listing.sources, lines));
		assembly.fill(
			assemblyRows(
				[...containers].flatMap(container => listings[container]?.instructions ?? []),
				functions[func].isScript ? new Map() : addresses,
			),
		);
	});
	return {
		element: h(
			"div",
			{ class: "pane" },
			bar,
			h("div", { class: "code" }, source.element, assembly.element),
		),
		update: () => fill(app.sums, app.subject),
	};
}

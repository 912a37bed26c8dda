// What changed since an earlier capture, A: a flame graph of both, above a table of functions.
import { matcher } from "sonde/app.js";
import { h, memoize, show } from "sonde/dom.js";
import { Flame } from "sonde/flame.js";
import { amount, nameCell, numberCell } from "sonde/format.js";
import { List } from "sonde/list.js";

// From enum verdict. Lower values are same, noise and drift.
const UP = 3;
const DOWN = 4;

/**
 * @typedef {import("sonde/app.js").App} App
 * @typedef {import("sonde/capture.js").Difference} Difference
 * @typedef {import("sonde/capture.js").Change} Change
 * @typedef {import("sonde/frames.js").Frame & {own: Change, total: Change}} ChangedFrame
 */

/** @type {(change: Change, measure: import("sonde/capture.js").Measure) => string} */
const delta = ([before, after], measure) =>
	before === after
		? ""
		: `${after > before ? "+" : "−"}${amount(Math.abs(after - before), measure)}`;

/**
 * A frame is as wide as both its sides together, so code that has gone is as visible as new code.
 * @param {Difference} difference
 */
function buildDiffTree({ nodes, functions }) {
	/** @type {(ChangedFrame & {below: ChangedFrame[]})[]} */
	const frames = [];
	for (const [func, parent, own, total] of nodes) {
		/** @type {ChangedFrame[]} */
		const below = [];
		const frame = {
			parent: frames[parent] ?? null,
			func,
			own,
			total,
			below,
			children: () => below,
			weight: total[0] + total[1],
			self: 0,
			samples: 0,
			calls: 0,
		};
		frames[parent]?.below.push(frame);
		frames.push(frame);
	}
	for (const { below } of frames)
		below.sort((a, b) => (functions[a.func].name < functions[b.func].name ? -1 : 1));
	return frames[0];
}

/** @type {(app: App, difference: Difference, found: () => boolean[] | null) => Flame} */
function createGraph(app, difference, found) {
	const { functions, verdicts, currentIds, rows } = difference;
	const { measure } = app.capture;
	const root = buildDiffTree(difference);
	const overall = new Map(rows.map(row => [row[0], row[3][2]]));
	const changed = (/** @type {import("sonde/frames.js").Frame} */ f) =>
		/** @type {ChangedFrame} */ (f);
	/** @type {(title: string, change: Change) => HTMLElement} */
	const line = (title, change) =>
		h(
			"div",
			{},
			`${title} ${amount(change[0], measure)} → ${amount(change[1], measure)}, ${verdicts[change[2]]}`,
		);
	return new Flame(app, {
		root: () => root,
		func: ({ func }) => functions[func],
		funcOf: ({ func }) => currentIds[func],
		describe: frame => [
			h("b", {}, functions[frame.func].name || "all"),
			line("Total", changed(frame).total),
			line("Self", changed(frame).own),
		],
		colour(frame) {
			const { own, total } = changed(frame);
			const trend = total[1] > total[0] ? UP : DOWN;
			const verdict = [total[2], own[2]].find(value => value >= UP);
			// A function's change may be spread too thinly for any one stack to prove it.
			const strength = verdict ? 1 : overall.get(frame.func) === trend ? 0.45 : 0;
			const hue = found()?.[frame.func] ? 315 : (verdict ?? trend) === UP ? 4 : 214;
			const saturation = hue === 315 ? 1 : strength;
			return app.isDark
				? `hsl(${hue} ${55 * saturation}% ${27 + 11 * saturation}%)`
				: `hsl(${hue} ${90 * saturation}% ${87 - 13 * saturation}%)`;
		},
	});
}

/** @type {(app: App) => import("sonde/app.js").View} */
export function createDifference(app) {
	const difference = /** @type {Difference} */ (app.capture.difference);
	const { measure } = app.capture;
	const { currentIds, verdicts } = difference;
	const functions = difference.functions.map((func, id) => ({
		...func,
		origin: app.capture.functions[currentIds[id]].origin,
	}));
	const find = memoize((/** @type {string} */ search) => {
		const matches = matcher(search);
		return search ? functions.map(func => matches(func.name)) : null;
	});
	const flame = createGraph(app, difference, () => find(app.state.search));
	let { rows } = difference;

	/** @param {Change} change */
	const cells = change => [
		numberCell(amount(change[0], measure)),
		numberCell(amount(change[1], measure)),
		h("span", { class: `number ${classOf(change)}` }, delta(change, measure)),
		h("span", { class: classOf(change) }, change[2] ? verdicts[change[2]] : ""),
	];
	const classOf = (/** @type {Change} */ [, , verdict]) =>
		verdict === UP ? "worse" : verdict === DOWN ? "better" : "faint";
	const list = new List({
		label: "Changes",
		columns: "repeat(2, 100px 100px 100px 70px) minmax(0, 5fr) minmax(0, 2fr)",
		onPick: index => app.select(currentIds[rows[index][0]], !app.chosen),
		onOpen: index => currentIds[rows[index][0]] && app.go({ view: "code", zoom: "" }),
		cells(index) {
			const [func, , own, total] = rows[index];
			return [
				...cells(own),
				...cells(total),
				nameCell(functions[func]),
				h("span", { class: "faint" }, functions[func].image),
			];
		},
	});
	show(list.head, [
		...["Self", "Total"].flatMap(part =>
			[`${part} in A`, "in B", "Change", ""].map(numberCell),
		),
		h("span", {}, "Function"),
		h("span", {}, "Image"),
	]);
	const fill = memoize((/** @type {boolean[] | null} */ found, /** @type {number} */ chosen) => {
		rows = difference.rows.filter(([func]) => !found || found[func]);
		list.fill(
			rows.length,
			chosen ? rows.findIndex(([func]) => currentIds[func] === chosen) : list.current,
		);
	});
	return {
		element: h("div", { class: "pane" }, flame.element, list.element),
		update() {
			flame.update();
			fill(find(app.state.search), app.chosen);
		},
	};
}

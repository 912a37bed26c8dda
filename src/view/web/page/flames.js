// The two flame graphs of a capture: how their frames are coloured and described.
import { h, memoize } from "sonde/dom.js";
import { Flame } from "sonde/flame.js";
import { amount, counted, countedItems, percent } from "sonde/format.js";

/**
 * @typedef {import("sonde/frames.js").Frame} Frame
 * @typedef {import("sonde/app.js").App} App
 */

// The style sheet has the same hues, for the dots beside names.
const HUES = {
	program: 28,
	library: 205,
	kernel: 135,
	generated: 265,
	runtime: 30,
	python: 54,
	java: 352,
	javascript: 86,
	go: 174,
	script: 240,
	none: 0,
};
/** @type {Partial<Record<import("sonde/capture.js").Origin, number>>} */
const VIVIDNESS = { runtime: 0.22, none: 0 };

/** @type {(app: App, isDark: boolean, id: number) => string} */
function colourOf({ capture, marks }, isDark, id) {
	const { origin, image } = capture.functions[id];
	if (marks?.[id]) return isDark ? "hsl(315 60% 42%)" : "hsl(315 90% 76%)";
	// Each image has a shade of its own, and neighbours differ a little.
	const shade = [...image].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 997, 0);
	const jitter = (id * 0.618034) % 1;
	const hue = HUES[origin] + (origin === "library" ? (shade % 28) - 6 : 0) + 10 * jitter - 5;
	const saturation = (VIVIDNESS[origin] ?? 1) * (isDark ? 48 : 82) * (marks ? 0.25 : 1);
	return `hsl(${hue} ${saturation}% ${(isDark ? 29 : 70) + 9 * jitter}%)`;
}

/** @type {(app: App, frame: Frame) => import("sonde/dom.js").Child[]} */
function describe({ capture, sums }, frame) {
	const { name, image } = capture.functions[frame.func];
	const { all } = sums.weight;
	const figures = [
		percent(frame.weight / all),
		capture.measure.isTime && amount(frame.weight, capture.measure),
		countedItems(frame.samples, capture.measure),
		frame.calls && counted(frame.calls, "call"),
		frame.self && `${percent(frame.self / all)} self`,
	];
	return [
		h("b", {}, name || "all"),
		h("div", {}, figures.filter(Boolean).join(" · ")),
		h("div", { class: "faint" }, image),
	];
}

/** @type {(app: App, rootOf: (sums: import("sonde/sums.js").Sums) => Frame) => Flame} */
export function createFlame(app, rootOf) {
	const root = memoize(rootOf);
	const palette = memoize((/** @type {unknown[]} */ ..._) => /** @type {string[]} */ ([]));
	return new Flame(app, {
		root: () => root(app.sums),
		func: ({ func }) => app.capture.functions[func],
		colour: ({ func }) =>
			(palette(app.marks, app.isDark)[func] ??= colourOf(app, app.isDark, func)),
		describe: frame => describe(app, frame),
		funcOf: frame => frame.func,
	});
}

// One function between its callers and its callees, with the cost of each call on its arrow.
import { h, memoize, show, svg } from "sonde/dom.js";
import { counted, percent } from "sonde/format.js";

const BOX = 40;
const GAP = 8;
const MARGIN = 16;

/**
 * @typedef {import("sonde/app.js").App} App
 * @typedef {import("sonde/sums.js").Edge} Edge
 * @typedef {{x: number, y: number, width: number}} Spot `y` is that of the middle
 */

/** @type {(app: App, func: number, spot: Spot) => HTMLElement} */
function box(app, func, { x, y, width }) {
	const { name, short, origin, image } = app.capture.functions[func];
	const { weight, calls } = app.sums;
	const figures =
		`${percent(weight.total[func] / weight.all)} total · ` +
		`${percent(weight.self[func] / weight.all)} self` +
		(calls?.self[func] ? ` · ${counted(calls.self[func], "call")}` : "");
	return h(
		"button",
		{
			class: `box ${origin}`,
			title: `${name}\n${image}`,
			"aria-current": func === app.subject,
			style: `left: ${x}px; top: ${y - BOX / 2}px; width: ${width}px; height: ${BOX}px`,
			onclick: () => app.select(func),
		},
		h("b", {}, short),
		h("span", { class: "faint" }, figures),
	);
}

/** @type {(app: App, edge: Edge, from: Spot, to: Spot, isCaller: boolean) => SVGElement} */
function arrow(app, edge, from, to, isCaller) {
	const start = from.x + from.width;
	const end = to.x - 8;
	const straight = Math.min(edge.calls ? 150 : 50, (end - start) * 0.7); // under the label
	const [left, right] = isCaller ? [start + straight, end] : [start, end - straight];
	const middle = (left + right) / 2;
	const { weight } = app.sums;
	const part = Math.min(edge.weight / weight.total[app.subject] || 0, 1);
	const label =
		percent(edge.weight / weight.all) + (edge.calls ? ` · ${counted(edge.calls, "call")}` : "");
	return svg(
		"g",
		{},
		svg("path", {
			d: `M${start},${from.y} H${left} C${middle},${from.y} ${middle},${to.y} ${right},${to.y} H${end}`,
			class: "arrow",
			"stroke-width": 1 + 7 * part,
		}),
		svg("path", { d: `M${end},${to.y - 6} l8,6 l-8,6 z`, class: "point" }),
		svg(
			"text",
			isCaller
				? { x: start + 8, y: from.y - 8 }
				: { x: end - 6, y: to.y - 8, "text-anchor": "end" },
			label,
		),
	);
}

/** @type {(app: App, element: HTMLElement) => void} */
function draw(app, element) {
	const sides = [app.sums.edges(app.subject, "callers"), app.sums.edges(app.subject, "callees")];
	const height = element.clientHeight;
	const fitting = Math.max(2, Math.floor((height - GAP) / (BOX + GAP)));
	const room = element.clientWidth - 2 * MARGIN;
	const width = Math.min(room * 0.21, 380);
	const centre = { x: MARGIN + (room - width) / 2, y: height / 2, width };
	const arrows = svg("svg", { width: element.clientWidth, height });
	/** @type {Element[]} */
	const parts = [arrows, box(app, app.subject, centre)];
	sides.forEach((edges, side) => {
		const shown = Math.min(edges.length, fitting);
		edges.slice(0, shown).forEach((edge, i) => {
			const x = MARGIN + side * (room - width);
			const spot = { x, y: centre.y + (i - (shown - 1) / 2) * (BOX + GAP), width };
			if (i === fitting - 1 && edges.length > shown) {
				parts.push(
					h(
						"span",
						{ class: "faint", style: `left: ${x}px; top: ${spot.y - 12}px` },
						`and ${edges.length - i} more, each at most ${percent(edge.weight / app.sums.weight.all)}`,
					),
				);
				return;
			}
			arrows.append(
				side ? arrow(app, edge, centre, spot, false) : arrow(app, edge, spot, centre, true),
			);
			parts.push(box(app, edge.func, spot));
		});
	});
	show(element, app.subject ? parts : []);
}

/** @type {(app: App) => import("sonde/app.js").View} */
export function createGraph(app) {
	const element = h("div", { class: "graph", "aria-label": "Callers and callees" });
	const redraw = memoize((/** @type {unknown[]} */ ..._) => draw(app, element));
	const update = () => redraw(app.sums, app.subject, element.clientWidth, element.clientHeight);
	new ResizeObserver(() => element.isConnected && update()).observe(element);
	return { element, update };
}

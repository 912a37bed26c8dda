// A table of any length, of which only the rows in view exist. Arrow keys move its current row.
import { h, show } from "sonde/dom.js";

const ROW = 22;
// Browsers cannot lay out a much taller element, so a longer list scales its scroll position.
const MAX_HEIGHT = 8e6;

/**
 * @typedef {object} Options
 * @property {string} label
 * @property {string} columns for grid-template-columns
 * @property {(index: number) => import("sonde/dom.js").Child[]} cells
 * @property {(index: number) => void} [onPick] by a click or an arrow key
 * @property {(index: number) => void} [onOpen] by a double click or Enter
 * @property {(index: number, key: string) => boolean} [onKey]
 */

export class List {
	/** @param {Options} options */
	constructor(options) {
		this.options = options;
		this.length = 0;
		this.current = -1;
		this.head = h("div", { class: "row head", role: "row" });
		this.rows = h("div", { class: "rows" });
		this.spacer = h("div", {}, this.rows);
		this.scroller = h("div", { class: "scroller", onscroll: () => this.draw() }, this.spacer);
		this.element = h(
			"div",
			{
				class: "list",
				role: "grid",
				tabindex: 0,
				"aria-label": options.label,
				style: `--columns: ${options.columns}`,
				onkeydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
				onclick: (/** @type {MouseEvent} */ event) => this.click(event),
			},
			this.head,
			this.scroller,
		);
		new ResizeObserver(() => this.draw()).observe(this.scroller);
	}

	/** @type {(length: number, current?: number) => void} */
	fill(length, current = -1) {
		this.length = length;
		this.spacer.style.height = `${Math.min(length * ROW, MAX_HEIGHT)}px`;
		this.moveTo(current);
	}

	// How many pixels the rows move for each pixel of scrolling.
	get scrollRatio() {
		const height = this.scroller.clientHeight;
		return Math.max(1, (this.length * ROW - height) / (MAX_HEIGHT - height));
	}

	/** @param {number} index */
	moveTo(index) {
		const { scrollTop, clientHeight } = this.scroller;
		const top = scrollTop * this.scrollRatio;
		const wanted = Math.min(Math.max(top, (index + 1) * ROW - clientHeight), index * ROW);
		this.current = index;
		if (index >= 0 && wanted !== top) this.scroller.scrollTop = wanted / this.scrollRatio;
		this.draw();
	}

	/** @param {number} index */
	centre(index) {
		this.scroller.scrollTop =
			((index + 0.5) * ROW - this.scroller.clientHeight / 2) / this.scrollRatio;
		this.draw();
	}

	draw() {
		const { scrollTop, clientHeight } = this.scroller;
		const top = scrollTop * this.scrollRatio;
		const first = Math.floor(top / ROW);
		const rows = [];
		for (let i = first; i < this.length && i * ROW < top + clientHeight; i++) {
			const attributes = { class: "row", role: "row", "data-index": i };
			rows.push(
				h(
					"div",
					{ ...attributes, "aria-selected": `${i === this.current}` },
					...this.options.cells(i),
				),
			);
		}
		this.rows.style.transform = `translateY(${scrollTop - top + first * ROW}px)`;
		show(this.rows, rows);
	}

	/** @param {number} index */
	pick(index) {
		this.moveTo(index);
		this.options.onPick?.(index);
	}

	// The first click replaces the rows, so the second cannot be left to a dblclick event.
	/** @param {MouseEvent} event */
	click(event) {
		const row = /** @type {Element} */ (event.target).closest("[data-index]");
		const index = Number(row?.getAttribute("data-index"));
		if (row && event.detail === 2 && this.options.onOpen) this.options.onOpen(index);
		else if (row) this.pick(index);
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const page = Math.floor(this.scroller.clientHeight / ROW);
		const step = {
			ArrowDown: 1,
			ArrowUp: -1,
			PageDown: page,
			PageUp: -page,
			End: Infinity,
			Home: -Infinity,
		}[event.key];
		if (event.altKey || event.target !== this.element || !this.length) return;
		if (step) this.pick(Math.max(0, Math.min(this.current + step, this.length - 1)));
		else if (event.key === "Enter" && this.current >= 0) this.options.onOpen?.(this.current);
		else if (this.current < 0 || !this.options.onKey?.(this.current, event.key)) return;
		event.preventDefault();
	}
}

/**
 * A column's title that sorts by it. An order is a key, after "-" if it is reversed.
 * @param {{title: string, key: string, isText?: boolean}} column
 * @param {string} order
 * @param {(order: string) => void} sort
 */
export function sortButton({ title, key, isText }, order, sort) {
	const isReversed = order === `-${key}`;
	const isSorted = isReversed || order === key;
	return h(
		"button",
		{
			class: isText ? "" : "number",
			role: "columnheader",
			"aria-sort": isSorted && (isReversed === !isText ? "ascending" : "descending"),
			onclick: () => sort(order === key ? `-${key}` : key),
		},
		title,
	);
}

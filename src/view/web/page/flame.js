// A flame graph on a canvas, with its root at the top. Only frames that are wide enough to see are
// ever visited, so drawing time depends on the screen's size and not the capture's.
import { h, memoize, prepareCanvas, show, themed } from "sonde/dom.js";
import { frameAt, pathOf } from "sonde/frames.js";

const ROW = 19;
const MIN_WIDTH = 0.6;
const PADDING = 4;
// The outermost scope of a name in Python, Java, JavaScript or Go.
const DOTTED_SCOPE = /^[^ ./[]+[./](?=.)/;

/**
 * @typedef {import("sonde/capture.js").Func} Func
 * @typedef {import("sonde/frames.js").Frame} Frame
 * @typedef {{frame: Frame, x: number, width: number, depth: number}} Box
 *
 * @typedef {object} Subject
 * @property {() => Frame} root
 * @property {(frame: Frame) => Func} func
 * @property {(frame: Frame) => string} colour
 * @property {(frame: Frame) => import("sonde/dom.js").Child[]} describe
 * @property {(frame: Frame) => number} funcOf the function to choose for it, or 0
 */

/**
 * Rows of boxes, from left to right. The focus and its ancestors take the whole width.
 * @param {Frame} focus
 * @param {number} width
 */
function layOut(focus, width) {
	const ancestors = [];
	for (let frame = /** @type {Frame | null} */ (focus); frame; frame = frame.parent)
		ancestors.push(frame);
	/** @type {Box[][]} */
	const rows = ancestors.reverse().map((frame, depth) => [{ frame, x: 0, width, depth }]);
	const scale = width / focus.weight;
	for (;;) {
		const row = [];
		for (let { frame, x } of rows[rows.length - 1]) {
			for (const child of frame.children()) {
				if (child.weight * scale >= MIN_WIDTH)
					row.push({ frame: child, x, width: child.weight * scale, depth: rows.length });
				x += child.weight * scale;
			}
		}
		if (!row.length) return { rows, focusDepth: ancestors.length - 1 };
		rows.push(row);
	}
}

/**
 * Shortens a label. The end of a scoped name, or of image+0xADDRESS, is the most informative part.
 * @type {(func: Func, room: number) => string}
 */
function fit({ short, isDotted }, room) {
	const label = short || "all";
	if (label.length <= room) return label;
	let last = label.replace(/^.*(::|(?=\+0x))/, "");
	while (isDotted && last.length > room && DOTTED_SCOPE.test(last))
		last = last.replace(DOTTED_SCOPE, "");
	return last.length <= room ? last : `${last.slice(0, room - 1)}…`;
}

export class Flame {
	/**
	 * @param {import("sonde/app.js").App} app
	 * @param {Subject} subject
	 */
	constructor(app, subject) {
		this.app = app;
		this.subject = subject;
		this.layOut = memoize(layOut);
		this.layout = { rows: /** @type {Box[][]} */ ([]), focusDepth: 0 };
		/** @type {Box | undefined} */
		this.cursor = undefined;
		this.canvas = h("canvas", {
			onmousemove: (/** @type {MouseEvent} */ event) => this.hover(event),
			onmouseleave: () => this.showTooltip(),
			onclick: (/** @type {MouseEvent} */ event) => this.zoom(this.boxAt(event)),
		});
		this.spacer = h("div", {}, this.canvas);
		this.scroller = h(
			"div",
			{
				class: "scroller",
				tabindex: 0,
				role: "application",
				"aria-label": "Flame graph",
				onscroll: () => this.draw(),
				onblur: () => this.showTooltip(),
				onkeydown: (/** @type {KeyboardEvent} */ event) => this.press(event),
			},
			this.spacer,
		);
		this.tip = h("div", { class: "tip", role: "status", hidden: "" });
		this.element = h("div", { class: "flame" }, this.scroller, this.tip);
		new ResizeObserver(() => this.element.isConnected && this.update()).observe(this.scroller);
	}

	update() {
		const focus = frameAt(this.subject.root(), this.app.state.zoom);
		const layout = this.layOut(focus, this.scroller.clientWidth);
		if (layout !== this.layout) {
			this.layout = layout;
			this.cursor = undefined;
			this.showTooltip();
			this.spacer.style.height = `${layout.rows.length * ROW}px`;
			const top = Math.max(0, layout.focusDepth - 3) * ROW;
			const { scrollTop, clientHeight } = this.scroller;
			if (top < scrollTop || top > scrollTop + clientHeight / 3)
				this.scroller.scrollTop = top;
		}
		this.draw();
	}

	draw() {
		const { scrollTop, clientWidth, clientHeight } = this.scroller;
		const { rows, focusDepth } = this.layout;
		const { chosen } = this.app;
		const context = prepareCanvas(
			this.canvas,
			clientWidth,
			Math.min(clientHeight, rows.length * ROW),
		);
		context.font = `12px ${themed("mono")}`;
		context.textBaseline = "middle";
		context.strokeStyle = themed("text");
		const letter = context.measureText("m").width;
		const ink = themed("frame-text");
		const first = Math.floor(scrollTop / ROW);
		for (const box of rows.slice(first, first + clientHeight / ROW + 2).flat()) {
			const y = box.depth * ROW - scrollTop;
			const width = box.width - Math.min(box.width / 4, 1);
			context.globalAlpha = box.depth < focusDepth ? 0.55 : 1;
			context.fillStyle = this.subject.colour(box.frame);
			context.fillRect(box.x, y, width, ROW - 1);
			const room = Math.floor((width - 2 * PADDING) / letter);
			if (room >= 3) {
				context.fillStyle = ink;
				context.fillText(
					fit(this.subject.func(box.frame), room),
					box.x + PADDING,
					y + ROW / 2,
					width - PADDING,
				);
			}
			context.lineWidth = box === this.cursor ? 2.5 : 1;
			if (box === this.cursor || (chosen && this.subject.funcOf(box.frame) === chosen))
				context.strokeRect(box.x + 0.5, y + 0.5, Math.max(width - 1, 0), ROW - 2);
		}
	}

	/** @param {MouseEvent} event */
	boxAt({ offsetX, offsetY }) {
		return this.layout.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW)]?.find(
			box => offsetX >= box.x && offsetX < box.x + box.width,
		);
	}

	/** @param {MouseEvent} event */
	hover(event) {
		const box = this.boxAt(event);
		this.canvas.style.cursor = box ? "pointer" : "";
		this.showTooltip(box, event.offsetX);
	}

	/** @type {(box?: Box, x?: number) => void} */
	showTooltip(box, x = 0) {
		this.tip.hidden = !box;
		if (!box) return;
		show(this.tip, this.subject.describe(box.frame));
		const { left, top } = this.scroller.getBoundingClientRect();
		const furthest = document.documentElement.clientWidth - this.tip.offsetWidth - 8;
		this.tip.style.left = `${Math.max(0, Math.min(left + x + 12, furthest))}px`;
		this.tip.style.top = `${top + (box.depth + 1) * ROW - this.scroller.scrollTop + 8}px`;
	}

	/** @param {Box | undefined} box */
	zoom(box) {
		if (box)
			this.app.go({
				zoom: pathOf(box.frame),
				func: `${this.subject.funcOf(box.frame) || ""}`,
			});
	}

	/** @type {(box: Box, key: string) => Box | undefined} */
	neighbour(box, key) {
		const { rows } = this.layout;
		const row = rows[box.depth];
		if (key === "ArrowUp")
			return rows[box.depth - 1]?.find(other => other.frame === box.frame.parent);
		if (key === "ArrowDown") {
			return rows[box.depth + 1]
				?.filter(other => other.frame.parent === box.frame)
				.sort((a, b) => b.width - a.width)[0];
		}
		return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const from = this.cursor ?? this.layout.rows[this.layout.focusDepth][0];
		if (event.key === "Enter") this.zoom(from);
		if (!event.key.startsWith("Arrow") || event.altKey) return;
		event.preventDefault();
		const box = (this.cursor = this.neighbour(from, event.key) ?? from);
		const { scrollTop, clientHeight } = this.scroller;
		const top = box.depth * ROW;
		this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + ROW - clientHeight), top);
		this.app.select(this.subject.funcOf(box.frame), false);
		this.showTooltip(box, box.x);
	}
}

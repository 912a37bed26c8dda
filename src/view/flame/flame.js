// Zooming, searching and hovering for the picture that flame.c draws. Names come from the profiled
// program, so they go into the page only as text.
"use strict";

const MARGIN = 10;
const PADDING = 3;
const GAP = 0.75;
const BASELINE = 12;
const COLUMN_WIDTH = 7.25; // as in flame.c
const SHORTEST_LABEL = 3;
const NARROWEST_PAGE = 970;
const HINT = "Click a frame to zoom, / to search, Esc to reset.";

const page = document.documentElement;
const graph = /** @type {SVGGElement} */ (document.querySelector("#frames"));
const bar = /** @type {SVGForeignObjectElement} */ (document.querySelector("#bar"));
const barTop = bar.y.baseVal.value;

// Depth first, so a frame's descendants follow it.
const frames = Array.from(graph.querySelectorAll("g"), group => {
	const title = group.children[0];
	const rect = /** @type {SVGRectElement} */ (group.children[1]);
	const label = /** @type {Element | undefined} */ (group.children[2]);
	const [name, ...details] = title.textContent.split("\n");
	const start = Number(group.dataset.start);
	const weight = Number(group.dataset.weight);
	const before = Number(group.dataset.before);
	const y = rect.y.baseVal.value;
	return { group, rect, label, name, details, start, weight, end: start + weight, before, y };
});
/** @typedef {typeof frames[0]} Frame */
/** @type {Map<unknown, Frame>} */
const frameOf = new Map(frames.map(frame => [frame.group, frame]));
const root = frames[0];
let zoomed = root;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent
 * @param {Tag} tag
 * @param {object} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function add(parent, tag, properties) {
	/** @type {any} */
	const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	return parent.appendChild(Object.assign(element, properties));
}

const tools = add(bar, "div", { id: "tools" });
const resetButton = add(tools, "button", { id: "reset", textContent: "Reset" });
const searchBox = add(tools, "input", { id: "search", placeholder: "Search: text or a regexp" });
const matched = add(tools, "span", { id: "matched" });
const details = add(tools, "div", { id: "details" });
const hoveredName = add(details, "span", { id: "name" });
const hoveredFigures = add(details, "span", { textContent: HINT });

// A name loses its template arguments and parameters, then its outer scopes, then its end.
const NATIVE_STEPS = [/(?<=\w)<[^<>]*>/g, /(?<=\w)\([^()]*\)( const)?/g, /^[^:]*::(?=.)/];
// In Python, Java, JavaScript and Go, it has only scopes to lose.
const DOTTED_STEPS = [/^[^ ./[]+[./](?=.)/];

/** @type {(frame: Frame, columns: number) => string} */
function fit({ name, group }, columns) {
	for (const step of "dotted" in group.dataset ? DOTTED_STEPS : NATIVE_STEPS) {
		for (let last; name.length > columns && name !== last; name = name.replace(step, ""))
			last = name;
	}
	const letters = Array.from(name);
	return letters.length > columns ? letters.slice(0, columns - 1).join("") + "\u2026" : name;
}

/** @type {(frame: Frame, x: number, width: number) => void} */
function place(frame, x, width) {
	frame.rect.setAttribute("x", `${x}`);
	frame.rect.setAttribute("width", `${width - Math.min(GAP, width / 4)}`);
	const columns = Math.floor((width - 2 * PADDING) / COLUMN_WIDTH);
	if (!frame.label && columns >= SHORTEST_LABEL) {
		frame.label = frame.group.appendChild(document.createElementNS(page.namespaceURI, "text"));
		frame.label.setAttribute("y", `${frame.y + BASELINE}`);
	}
	if (frame.label) {
		frame.label.setAttribute("x", `${x + PADDING}`);
		frame.label.textContent = columns >= SHORTEST_LABEL ? fit(frame, columns) : "";
	}
}

function draw() {
	const width = page.getBoundingClientRect().width - 2 * MARGIN;
	const scale = width / zoomed.weight;
	for (const frame of frames) {
		const isShown = frame.start < zoomed.end && frame.end > zoomed.start;
		const isCaller = isShown && frame.y < zoomed.y;
		frame.group.classList.toggle("hidden", !isShown);
		frame.group.classList.toggle("caller", isCaller);
		if (isCaller) place(frame, MARGIN, width);
		else if (isShown)
			place(frame, MARGIN + scale * (frame.start - zoomed.start), scale * frame.weight);
	}
}

// Names such as "operator[]" and "f(int)" are found as typed, whatever they mean as a regexp.
/** @type {(query: string) => (name: string) => boolean} */
function matcher(query) {
	const ignoresCase = query === query.toLowerCase();
	const holds = (/** @type {string} */ name) =>
		(ignoresCase ? name.toLowerCase() : name).includes(query);
	try {
		const pattern = new RegExp(query, ignoresCase ? "i" : "");
		return name => holds(name) || pattern.test(name);
	} catch {
		return holds;
	}
}

/** @type {(part: number, whole: number) => string} */
function percent(part, whole) {
	return (whole ? (100 * part) / whole : 0).toFixed(1) + "%";
}

function search() {
	const query = searchBox.value;
	const matches = matcher(query);
	let weight = 0;
	let before = 0;
	let countedTo = 0;
	for (const frame of frames) {
		const isMatch = query !== "" && frame !== root && matches(frame.name);
		frame.group.classList.toggle("match", isMatch);
		// A match below another is already in that one's width.
		if (isMatch && frame.start >= countedTo) {
			weight += frame.weight;
			before += frame.before;
			countedTo = frame.end;
		}
	}
	const share = Number.isNaN(root.before)
		? percent(weight, root.weight)
		: `${percent(before, root.before)} of A, ` +
			`${percent(weight - before, root.weight - root.before)} of B`;
	const bound = graph.dataset.leftOut === "0" ? "" : "at least ";
	matched.textContent = query ? `Matched ${bound}${share}` : "";
}

function reset() {
	zoomed = root;
	searchBox.value = "";
	searchBox.blur();
	search();
	draw();
}

/** @type {(frame?: Frame) => void} */
function hover(frame) {
	hoveredName.textContent = frame ? frame.name : "";
	hoveredFigures.textContent = frame ? "  " + frame.details.join("  ") : HINT;
}

/** @param {Event} event */
const frameAt = event => frameOf.get(/** @type {Element} */ (event.target).parentNode);

graph.addEventListener("click", event => {
	zoomed = frameAt(event) ?? zoomed;
	draw();
});
graph.addEventListener("mouseover", event => hover(frameAt(event)));
graph.addEventListener("mouseleave", () => hover());
resetButton.addEventListener("click", reset);
searchBox.addEventListener("input", search);
addEventListener("resize", draw);
addEventListener("scroll", () => bar.setAttribute("y", `${Math.max(barTop, scrollY)}`));
addEventListener("keydown", event => {
	const isFind = event.key === "f" && (event.ctrlKey || event.metaKey);
	if (event.key === "Escape") {
		reset();
	} else if (isFind || (event.key === "/" && event.target !== searchBox)) {
		event.preventDefault();
		searchBox.focus();
	}
});

page.style.width = "100%";
page.style.minWidth = NARROWEST_PAGE + "px";
draw();

// What was measured and missed, and the controls that act on every view.
import { h, show } from "sonde/dom.js";
import { counted, countedItems, duration, percent } from "sonde/format.js";

/**
 * @typedef {import("sonde/app.js").App} App
 * @typedef {import("sonde/app.js").View} View
 * @typedef {{key: string, title: string}} Tab
 */

// By origin.
const LEGEND = {
	python: "Python",
	java: "Java",
	javascript: "JavaScript",
	go: "Go",
	script: "script",
	runtime: "runtime",
	program: "program",
	library: "library",
	kernel: "kernel",
	generated: "generated",
};

const KEYS = [
	["1 to 6", "Choose a view"],
	["/", "Search the functions"],
	["Arrows", "Move in a flame graph or a table"],
	["Enter", "Zoom in, or open the row"],
	["Tab", "Go to the next part"],
	["Esc", "Undo the zoom, the search, then the selection"],
	["t", "Switch between light and dark"],
	["?", "Show this"],
];

/** @param {App} app */
function switchTheme(app) {
	app.go({ theme: app.isDark ? "light" : "dark" }, false);
}

/** @param {App} app */
function undo({ state }) {
	if (state.zoom) return { zoom: "", func: "" };
	return state.search
		? { search: "" }
		: { func: "", from: "", to: "", threads: "", state: "", waiter: "" };
}

/** @param {App} app */
function chips(app) {
	const { state, capture, sums } = app;
	/** @type {(text: string, change: Partial<typeof state>) => HTMLElement} */
	const chip = (text, change) =>
		h(
			"button",
			{ class: "chip", title: "Remove", onclick: () => app.go(change) },
			h("span", {}, text),
		);
	const isNarrowed = state.from || state.to || state.threads || state.state || app.waiter > 0;
	const end = Number(state.to) || capture.duration;
	return [
		Boolean(state.from || state.to) &&
			chip(`${duration(Number(state.from))} to ${duration(end)}`, { from: "", to: "" }),
		state.threads && chip(counted(state.threads.split(".").length, "thread"), { threads: "" }),
		app.waiter > 0 && chip(`Waits in ${capture.functions[app.waiter].short}`, { waiter: "" }),
		isNarrowed &&
			h("span", { class: "selected" }, countedItems(sums.samples.all, capture.measure)),
		app.chosen > 0 && chip(capture.functions[app.chosen].short, { func: "" }),
		state.zoom && chip("Zoomed", { zoom: "" }),
	];
}

/** @type {(capture: import("sonde/capture.js").Capture, wakers: HTMLElement) => HTMLElement} */
function facts({ command, measured, missed, notes, difference }, wakers) {
	return h(
		"div",
		{ class: "facts" },
		h("h1", { title: command }, command),
		...(difference?.summary.map(line => h("p", { class: "summary", title: line }, line)) ?? [
			h(
				"p",
				{},
				measured,
				" ",
				h(
					"span",
					{ class: missed ? "missed" : "faint" },
					`Missed: ${missed || "nothing known"}.`,
				),
			),
		]),
		wakers,
		notes.length > 0 && h("p", { class: "faint" }, `Note: ${notes[0]}`),
		notes.length > 1 &&
			h(
				"details",
				{ class: "faint" },
				h("summary", {}, counted(notes.length - 1, "more note")),
				...notes.slice(1).map(note => h("p", {}, note)),
			),
	);
}

/**
 * The choices of what to show, as pairs of a value of the state and its title.
 * @param {App} app
 */
function statesOf({ capture, hasWakers }) {
	const values = capture.opensOnWakers
		? ["", "waiting"]
		: ["", "running", "waiting", ...(hasWakers ? ["wakers"] : [])];
	return values.map(value => [
		value,
		value || (capture.opensOnWakers ? "wakers" : "running and waiting"),
	]);
}

/** @type {(app: App, tabs: Tab[], current: () => Tab) => View & {toolbar: HTMLElement}} */
export function createHeader(app, tabs, current) {
	const { capture } = app;
	const open = (/** @type {Tab} */ tab) =>
		tab === current() || app.go({ view: tab === tabs[0] ? "" : tab.key, zoom: "" });
	const buttons = tabs.map(tab =>
		h("button", { role: "tab", onclick: () => open(tab) }, tab.title),
	);
	const search = h("input", {
		type: "search",
		placeholder: "Search  /",
		"aria-label": "Search the functions",
		oninput: () => app.go({ search: search.value }, !app.state.search),
	});
	const states = h(
		"select",
		{ "aria-label": "State of the threads", onchange: () => app.showState(states.value) },
		...statesOf(app).map(([value, title]) => h("option", { value }, title)),
	);
	states.hidden = capture.opensOnWakers ? !app.hasWakers : !capture.moments.waiting.includes(1);
	const wakers = h(
		"p",
		{},
		h("b", {}, "Wakers: "),
		"each wait is shown under the stack that ended it.",
	);
	const selection = h("div", { class: "chips" });
	const matched = h("span", { class: "matched" });
	const help = h(
		"dialog",
		{ onclick: () => help.close() },
		h("dl", {}, ...KEYS.flatMap(([key, effect]) => [h("dt", {}, key), h("dd", {}, effect)])),
	);
	const origins = new Set(capture.functions.map(func => func.origin));

	addEventListener("keydown", event => {
		const field = event.target;
		if (help.open || event.ctrlKey || event.metaKey || event.altKey) return;
		if (field instanceof HTMLInputElement) {
			if (event.key === "Enter" || (event.key === "Escape" && !field.value)) field.blur();
			return;
		}
		const tab = tabs[Number(event.key) - 1];
		const action = tab
			? () => open(tab)
			: {
					"/": () => search.select(),
					"?": () => help.showModal(),
					t: () => switchTheme(app),
					Escape: () => app.go(undo(app)),
				}[event.key];
		if (action) {
			event.preventDefault();
			action();
		}
	});

	return {
		element: h(
			"header",
			{},
			facts(capture, wakers),
			help,
			h(
				"div",
				{ class: "legend" },
				...Object.entries(LEGEND).map(
					([origin, text]) =>
						origins.has(/** @type {any} */ (origin)) &&
						h("span", { class: `name ${origin}` }, text),
				),
				!states.hidden && h("span", { class: "name waiting" }, "waiting"),
				h("button", { title: "Light or dark (t)", onclick: () => switchTheme(app) }, "◐"),
				h("button", { title: "Keys (?)", onclick: () => help.showModal() }, "?"),
			),
		),
		toolbar: h(
			"nav",
			{},
			h("div", { role: "tablist" }, ...buttons),
			selection,
			matched,
			states,
			search,
		),
		update() {
			buttons.forEach((button, i) =>
				button.setAttribute("aria-selected", `${tabs[i] === current()}`),
			);
			search.value = app.state.search;
			states.value = app.state.state;
			wakers.hidden = !app.showsWakers;
			document.title = `${app.showsWakers ? "Wakers: " : ""}${capture.command} · sonde`;
			matched.textContent = app.marks
				? `${percent(app.sums.shareOf(app.marks))} matched`
				: "";
			show(selection, chips(app));
		},
	};
}

// Makes elements. Strings only ever become text, so no name can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, any>} attributes those that start with "on" are listeners
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
		else if (value !== false) element.setAttribute(name, value);
	}
	show(element, children);
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
	return fill(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes: Record<string, any>, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
	fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(element: Element, children: Child[]) => void} */
export function show(element, children) {
	element.replaceChildren();
	for (const child of children) {
		if (child) element.append(child);
	}
}

/**
 * Sizes and clears a canvas, and returns a context that draws in CSS pixels.
 * @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D}
 */
export function prepareCanvas(canvas, width, height) {
	const [across, down] = [width, height].map(size => Math.round(size * devicePixelRatio));
	if (canvas.width !== across || canvas.height !== down)
		Object.assign(canvas, { width: across, height: down });
	Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	context.clearRect(0, 0, width, height);
	return context;
}

/** @param {string} name of a variable in the style sheet */
export const themed = name =>
	getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Returns a function that calls `compute` only if one of its arguments has changed.
 * @template {unknown[]} Inputs
 * @template Result
 * @param {(...inputs: Inputs) => Result} compute
 * @returns {(...inputs: Inputs) => Result}
 */
export function memoize(compute) {
	/** @type {{inputs: Inputs, result: Result} | undefined} */
	let last;
	return (...inputs) => {
		if (!last || last.inputs.some((input, i) => input !== inputs[i]))
			last = { inputs, result: compute(...inputs) };
		return last.result;
	};
}

// Numbers and names for people, as `sonde report` writes them.
import { h } from "sonde/dom.js";

/** @typedef {import("sonde/capture.js").Func} Func */

const counts = new Intl.NumberFormat("en-US");

/** @param {number} value */
export const count = value => counts.format(Math.round(value));

/** @type {(value: number, noun: string) => string} */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} share which is never rounded to 0.0% or 100.0% */
export function percent(share) {
	if (share > 0 && share < 0.0005) return "<0.1%";
	return share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share || 0).toFixed(1)}%`;
}

/** @param {number} ns */
export function duration(ns) {
	const scale = [1e9, 1e6, 1e3].find(size => ns >= size) ?? 1;
	const value = ns / scale;
	const unit = { 1e9: "s", 1e6: "ms", 1e3: "µs", 1: "ns" }[scale];
	return `${value.toFixed(value >= 100 || scale === 1 ? 0 : value >= 10 ? 1 : 2)} ${unit}`;
}

/** @typedef {import("sonde/capture.js").Measure} Measure */

/** @type {(weight: number, measure: Measure) => string} */
export const amount = (weight, { isTime }) => (isTime && weight ? duration(weight) : count(weight));

/** @type {(number: number, measure: Measure) => string} */
export const countedItems = (number, { item, items }) =>
	`${count(number)} ${number === 1 ? item : items}`;

/** @param {number} share */
export const shareCell = share =>
	h(
		"span",
		{ class: "share number", style: `--share: ${Math.min(share || 0, 1)}` },
		share ? percent(share) : "",
	);

/** @param {string} text */
export const numberCell = text => h("span", { class: "number" }, text);

/** @param {Func} func */
export const nameCell = func =>
	h("span", { class: `name ${func.origin}`, title: `${func.name}\n${func.image}` }, func.short);

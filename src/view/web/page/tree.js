// The tree of calls, in which an inlined function is a call like any other. It is built once, and
// no selection changes its shape.
//
// Nodes are numbered depth first, with siblings in the order of their names. So the nodes from `n`
// up to `end[n]` are its subtree, and every walk of the tree is a loop instead of a recursion.
import { FIRST_STACK, lookUp, TRUNCATED, TRUNCATED_ROOT } from "sonde/capture.js";

/**
 * @typedef {import("sonde/capture.js").Capture} Capture
 * @typedef {ReturnType<typeof buildTree>} Tree
 */

/**
 * Merges the stacks that have the same functions. A node comes after its parent.
 * @param {Capture} capture
 */
function merge({ stacks, places }) {
	const levels = new Uint32Array(places.outer.length);
	for (let place = 1; place < levels.length; place++)
		levels[place] = 1 + levels[places.outer[place]];
	const most = lookUp(levels, stacks.place).reduce((sum, more) => sum + more, 2);
	const parent = new Uint32Array(most);
	const func = new Uint32Array(most);
	const slots = new Uint32Array(4 << Math.log2(most)); // nodes, by a hash of those two
	let count = 1;

	/** @type {(node: number, callee: number) => number} */
	function childOf(node, callee) {
		for (
			let hash = 2 * node + (Math.imul(callee, 0x9e3779b1) >>> 26);
			;
			hash += 1 + 2 * callee
		) {
			const slot = hash & (slots.length - 1);
			const child = slots[slot];
			if (!child) {
				parent[count] = node;
				func[count] = callee;
				return (slots[slot] = count++);
			}
			if (parent[child] === node && func[child] === callee) return child;
		}
	}

	/** @type {(node: number, place: number) => number} */
	const enter = (node, place) =>
		place ? childOf(enter(node, places.outer[place]), places.func[place]) : node;

	const ofStack = new Uint32Array(stacks.parent.length);
	ofStack[TRUNCATED_ROOT] = childOf(0, TRUNCATED);
	for (let stack = FIRST_STACK; stack < ofStack.length; stack++)
		ofStack[stack] = enter(ofStack[stacks.parent[stack]], stacks.place[stack]);
	return { parent, func: func.subarray(0, count), ofStack };
}

/**
 * Sorts the indexes of `keys` by counting. Those with key `k` end up from `start[k]` on.
 * @param {ArrayLike<number>} keys
 * @param {number} limit
 */
function groupBy(keys, limit) {
	const start = new Uint32Array(limit + 2);
	const order = new Uint32Array(keys.length);
	for (let i = 0; i < keys.length; i++) start[keys[i] + 2]++;
	for (let key = 2; key < start.length; key++) start[key] += start[key - 1];
	for (let i = 0; i < keys.length; i++) order[start[keys[i] + 1]++] = i;
	return { order, start };
}

/** @param {Capture} capture */
function rankByName({ functions }) {
	const rank = new Uint32Array(functions.length);
	const names = functions.map(f => f.name);
	[...names.keys()]
		.sort((a, b) => (names[a] < names[b] ? -1 : +(names[a] > names[b])))
		.forEach((func, position) => {
			rank[func] = position;
		});
	return rank;
}

/** @param {Capture} capture */
export function buildTree(capture) {
	const merged = merge(capture);
	const count = merged.func.length;
	const rank = rankByName(capture);
	const size = new Uint32Array(count).fill(1);
	for (let node = count - 1; node > 0; node--) size[merged.parent[node]] += size[node];

	// First each node's distance from its parent, and then its number.
	const number = new Uint32Array(count);
	const filled = new Uint32Array(count);
	for (const node of groupBy(lookUp(rank, merged.func), rank.length).order) {
		if (node) {
			number[node] = 1 + filled[merged.parent[node]];
			filled[merged.parent[node]] += size[node];
		}
	}
	const parent = new Uint32Array(count);
	const func = new Uint32Array(count);
	const end = new Uint32Array(count).fill(count);
	for (let node = 1; node < count; node++) {
		const at = (number[node] += number[merged.parent[node]]);
		parent[at] = number[merged.parent[node]];
		func[at] = merged.func[node];
		end[at] = at + size[node];
	}

	const isOutermost = new Uint8Array(count);
	const openUntil = new Uint32Array(rank.length);
	for (let node = 1; node < count; node++) {
		if (node >= openUntil[func[node]]) {
			isOutermost[node] = 1;
			openUntil[func[node]] = end[node];
		}
	}
	const { order, start } = groupBy(func, rank.length);
	return {
		parent,
		func,
		end,
		rank,
		isOutermost,
		ofEntry: lookUp(number, lookUp(merged.ofStack, capture.entries.stack)),
		/** @param {number} f */
		nodesOf: f => order.subarray(start[f], start[f + 1]),
	};
}

/**
 * Marks the nodes that are in or below a function.
 * @param {Tree} tree
 * @param {number} func
 */
export function nodesWithin(tree, func) {
	const marks = new Uint8Array(tree.func.length);
	for (const node of tree.nodesOf(func)) {
		if (tree.isOutermost[node]) marks.fill(1, node, tree.end[node]);
	}
	return marks;
}

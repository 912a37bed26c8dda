// Unpacks what payload.c put in the page: columns of numbers, lines of text, then some JSON.

/**
 * @typedef {"program" | "library" | "kernel" | "generated" | "runtime" | "none"} Native
 * @typedef {Native | "python" | "java" | "javascript" | "go" | "script"} Origin
 *
 * @typedef {object} Func
 * @property {string} name
 * @property {string} short
 * @property {string} image for a script, its file
 * @property {Origin} origin
 * @property {boolean} [isDotted] the scopes in its name end in dots or slashes
 * @property {boolean} [isScript] it has lines, but no instructions
 *
 * @typedef {{name: string, process: string, pid: number, tid: number}} Thread
 * @typedef {{file: number, lines: [number, string][]}} Source
 * @typedef {[address: string, text: string, ...lines: [number, number][]]} Instruction
 * @typedef {{notes: string[], sources: Source[], instructions: Instruction[]}} Listing
 *
 * @typedef {[before: number, after: number, verdict: number]} Change
 * @typedef {[func: number, parent: number, self: Change, total: Change]} ChangedRow
 *
 * @typedef {object} Difference
 * @property {string[]} summary
 * @property {string[]} verdicts
 * @property {Func[]} functions
 * @property {number[]} currentIds for each of `functions`, its id in this capture, or 0
 * @property {ChangedRow[]} rows of functions
 * @property {ChangedRow[]} nodes of stacks
 *
 * @typedef {object} Measure what the weights are; see capture/measure.h
 * @property {string} item what a sum counts: "sample"
 * @property {string} items the plural of that
 * @property {string} heading of the column of counts in the table of functions
 * @property {boolean} isTime
 * @property {boolean} hasTimes
 * @property {boolean} hasCalls
 * @property {boolean} hasSyscalls
 *
 * @typedef {object} About
 * @property {string} command
 * @property {string} measured
 * @property {string} missed
 * @property {string[]} notes
 * @property {Measure} measure
 * @property {number} duration
 * @property {boolean} opensOnWakers the page was made with --wakers, and has only waits
 * @property {Func[]} functions
 * @property {string[]} files
 * @property {Thread[]} threads
 * @property {Record<number, Listing>} listings by function
 * @property {Difference} [difference]
 *
 * @typedef {ReturnType<typeof unpack>} Capture
 */

export const TRUNCATED = 1; // a function
export const TRUNCATED_ROOT = 2; // a stack
export const FIRST_STACK = 4;

class Reader {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	number() {
		let value = 0;
		for (let scale = 1; ; scale *= 128) {
			const byte = this.bytes[this.at++];
			value += (byte & 127) * scale;
			if (!(byte & 128)) return value;
		}
	}

	text() {
		const size = this.number();
		return new TextDecoder().decode(this.bytes.subarray(this.at, (this.at += size)));
	}

	/**
	 * @template {Uint32Array | Float64Array} T
	 * @param {new (length: number) => T} Type
	 */
	column(Type) {
		const values = new Type(this.number());
		const { bytes } = this;
		let { at } = this;
		for (let i = 0; i < values.length; i++) {
			// Up to four bytes fit in a 32-bit integer, which is fastest. Others are reread.
			const start = at;
			let value = 0;
			for (let shift = 0; shift === 0 || bytes[at - 1] & 128; shift += 7)
				value |= (bytes[at++] & 127) << shift;
			this.at = at - start > 4 ? start : at;
			values[i] = at - start > 4 ? this.number() : value;
		}
		return values;
	}

	ids() {
		return this.column(Uint32Array);
	}

	amounts() {
		return this.column(Float64Array);
	}
}

/** @param {Reader} r */
function unpack(r) {
	const capture = {
		places: { func: r.ids(), outer: r.ids(), file: r.ids(), line: r.ids(), address: r.ids() },
		stacks: { parent: r.ids(), place: r.ids() },
		entries: {
			stack: r.ids(),
			thread: r.ids(),
			calls: r.amounts(),
			// Only timed waits have these two; see profile/waits.h.
			self: r.ids(), // the place that gets its Self in the table
			waker: r.ids(), // the entry that has the stack of its waker
		},
		moments: {
			time: r.amounts(),
			entry: r.ids(),
			samples: r.amounts(),
			weight: r.amounts(),
			waiting: r.ids(),
		},
		// Exact counts, which are right even where the calling contexts were truncated.
		totals: { total: r.amounts(), calls: r.amounts() },
		costs: { place: r.ids(), count: r.amounts() },
		arcs: { site: r.ids(), callee: r.ids(), calls: r.amounts(), weight: r.amounts() },
		syscalls: { duration: r.amounts(), lines: r.text() },
		.../** @type {About} */ (JSON.parse(r.text())),
	};
	const { parent } = capture.stacks;
	const { time } = capture.moments;
	for (let i = 0; i < parent.length; i++) parent[i] = i - parent[i];
	for (let i = 1; i < time.length; i++) time[i] += time[i - 1];
	for (const func of [...capture.functions, ...(capture.difference?.functions ?? [])])
		func.short ??= func.name;
	return capture;
}

/** @param {string} base64 */
export async function loadCapture(base64) {
	const text = atob(base64);
	const packed = new Uint8Array(text.length);
	for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
	const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
	return unpack(new Reader(new Uint8Array(await new Response(stream).arrayBuffer())));
}

/**
 * The functions of a stack, innermost first, each with its place.
 * @param {Capture} capture
 * @param {number} stack
 */
export function placesOf({ stacks, places }, stack) {
	const found = [];
	for (; stack >= FIRST_STACK; stack = stacks.parent[stack]) {
		for (let place = stacks.place[stack]; place; place = places.outer[place]) found.push(place);
	}
	return { places: found, isTruncated: stack === TRUNCATED_ROOT };
}

/**
 * Returns table[key] for each key. It is several times as fast as map().
 * @type {(table: ArrayLike<number>, keys: Uint32Array) => Uint32Array}
 */
export function lookUp(table, keys) {
	const found = new Uint32Array(keys.length);
	for (let i = 0; i < keys.length; i++) found[i] = table[keys[i]];
	return found;
}

// Does what ../steady.c does, under 30 frames.
const WINDOWS = 201;
const WINDOW_MS = 10;
const LONGEST_STEP_MS = 0.001;
const DEPTH = 30;

/** @type {(depth: number) => number} */
function slowdownInWindow(depth) {
	if (depth > 0) return slowdownInWindow(depth - 1);
	const startMs = performance.now();
	let timeMs = startMs;
	let workedMs = 1e-6;
	while (timeMs - startMs < WINDOW_MS) {
		const stepMs = performance.now() - timeMs;
		workedMs += stepMs <= LONGEST_STEP_MS ? stepMs : 0;
		timeMs += stepMs;
	}
	return (timeMs - startMs) / workedMs - 1;
}

const slowdowns = Array.from({ length: WINDOWS }, () => slowdownInWindow(DEPTH));
console.log(slowdowns.sort((a, b) => a - b)[WINDOWS >> 1]);

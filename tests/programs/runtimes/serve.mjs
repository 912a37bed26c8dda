// Says that it is ready, waits for a line, and then opens its own source, sleeps and works.
import fs from "fs";
import { fileURLToPath } from "url";

function work() {
	const start = process.cpuUsage();
	while (process.cpuUsage(start).user < 250000) {
		for (let i = 0, x = 1; i < 100000; i++) x = (x * 31 + i) % 1000003;
	}
}

function nap() {
	Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
}

function openOwnSource() {
	fs.closeSync(fs.openSync(fileURLToPath(import.meta.url))); // opens
}

fs.writeSync(1, "ready\n");
fs.readSync(0, Buffer.alloc(1));
openOwnSource();
nap();
work();

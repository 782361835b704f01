// expect: false-sharing SharedArrayBuffer[32] SharedArrayBuffer[33]
// Two workers, each adding to its own element of a SharedArrayBuffer.
const { Worker, isMainThread, workerData } = require('worker_threads');

const BATCH = 10000, BATCHES = 3000;

function count(slots, slot) {
    for (let i = 0; i < BATCH; i++)
        Atomics.add(slots, slot, 1);
}

if (isMainThread) {
    const stride = process.argv[2] === 'fixed' ? 32 : 1;
    const buffer = new SharedArrayBuffer(1024);
    const begin = Date.now();
    for (let t = 0; t < 2; t++)
        new Worker(__filename, { workerData: { buffer, slot: 32 + t * stride } });
    process.on('exit', () => console.log(`${Date.now() - begin} ms`));
} else {
    const slots = new Int32Array(workerData.buffer);
    for (let i = 0; i < BATCHES; i++)
        count(slots, workerData.slot);
}

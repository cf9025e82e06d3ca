// The replies of the routes /live, /jobs/ID/live and /sql/scripts/ID.

/**
 * @typedef {{cause: string, operator: number, problem: string, remedy: string}} Finding
 * @typedef {{id: string, name: string, state: string, streaming: boolean, slots: number, failures: number, findings: Finding[],
 *   read: number, written: number, late: number, readRate: number, writeRate: number, duration: number, "start-time": number, "end-time": number}} Headline
 * @typedef {{id: string, address: string, slots: number, freeSlots: number, cpus: number, memoryLimit: number, memoryUsed: number}} Worker
 * @typedef {{jobs: Headline[], workers: Worker[], sql: boolean, savepointDir: string}} Overview
 *
 * @typedef {{name: string, kind: string, count: number, value: number | null}} Reading
 * @typedef {{rowsIn: number, rowsOut: number, bytesIn: number, bytesOut: number, inRate: number, outRate: number, late: number, watermark: number | null,
 *   memory: number, spilled: number, entries: number, metrics: Reading[]}} Subtask
 * @typedef {{id: number, kind: string, name: string, detail: string, subtasks: Subtask[], hotKey: {key: string, share: number, subtask: number} | null}} Operator
 * @typedef {{busy: number, backpressured: number, idle: number}} Task
 * @typedef {{id: number, operators: Operator[], tasks: Task[], inputs: {chain: number, operator: number, ship: string}[]}} Chain
 * @typedef {{time: number, read: number, written: number, lag: number, memory: number, disk: number}} Point
 * @typedef {{id: number, status: string, is_savepoint: boolean, trigger_timestamp: number, end_to_end_duration: number, alignment_duration: number,
 *   state_size: number, external_path?: string, failure_message?: string}} Checkpoint
 * @typedef {Headline & {chains: Chain[], trend: Point[], errors: {entries: {timestamp: number, stacktrace: string}[]},
 *   checkpoints: {history: Checkpoint[], counts: {completed: number, failed: number}}}} Job
 *
 * @typedef {{text: string, columns: string[] | null, numeric: boolean[] | null, rows: string[][] | null, total: number, streaming: boolean}} Result
 * @typedef {{id: string, state: string, error: string, jobs: {id: string, state: string}[], results: Result[]}} Script
 */
export {};

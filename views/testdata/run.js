// Runs one view as mqttDB does: over all documents, and again after each write. The scripts are
// plain functions and not in a vm context, which would make them slower.
// It reads {docs, writes, map, reduce}, and prints its times and its first and last result.
const job = JSON.parse(require('fs').readFileSync(0, 'utf8'))
const docs = {}
const store = ([id, doc]) => { docs[id] = Object.freeze(doc) }
job.docs.forEach(store)

let rows
const emit = row => { rows.push(row) }
const api = {
  getDocument: id => docs[id],
  forEachDocument: visit => Object.keys(docs).forEach(id => visit(id)),
}
const ids = Object.keys(docs)
const compile = (parameter, body) => new Function('emit', 'api', `return function (${parameter}) {${body}\n}`)(emit, api)
const map = compile('', job.map)
const reduce = compile('result', job.reduce || 'return result')

const builtIn = new Set(Object.keys(globalThis))

function run() {
  for (const name of Object.keys(globalThis)) if (!builtIn.has(name)) delete globalThis[name]
  const start = process.hrtime.bigint()
  rows = []
  for (const id of ids) map.call(docs[id])
  const result = JSON.stringify(reduce(rows))
  return {result, nanos: Number(process.hrtime.bigint() - start)}
}

const first = run()
let last, total = 0
for (const write of job.writes) {
  store(write)
  last = run()
  total += last.nanos
}
console.log(JSON.stringify({first: first.result, last: last.result, build: first.nanos, update: Math.round(total / job.writes.length)}))

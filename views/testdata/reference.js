// A complete run, written down as plainly as possible. It shares no code with the product.
(function (texts, query) {
  const docs = new Map(texts.map(text => Object.freeze(JSON.parse(text))).map(doc => [doc._id, doc]))
  const builtIn = ['_count', '_sum', '_stats'].includes(query.Reduce)
  const list = []

  const matches = (id, filter) => new RegExp('^' + filter.replace('+', '[^/]*').replace('/#', '(/.*)?') + '$').test(id)
  globalThis.api = {
    getDocument: id => docs.get(String(id)),
    forEachDocument: visit => [...docs.keys()].forEach(id => visit(id)),
  }
  globalThis.emit = (...values) => {
    const usable = builtIn && (values.length < 2 || ['string', 'number'].includes(typeof values[0])) &&
      (query.Reduce === '_count' || Number.isFinite(values[values.length - 1]))
    if (builtIn && !usable) throw new Error('refused')
    list.push(builtIn ? values : values[0])
  }

  function total (values) {
    if (query.Reduce === '_count') return values.length
    const count = values.length
    const sum = values.reduce((a, b) => a + b, 0)
    return query.Reduce === '_sum' ? sum : {count, sum, min: Math.min(...values), max: Math.max(...values), mean: sum / count}
  }

  function groups () {
    const keys = [...new Set(list.map(row => row[0]))]
    const sorted = [...keys.filter(k => typeof k === 'number').sort((a, b) => a - b), ...keys.filter(k => typeof k === 'string').sort()]
    return sorted.map(key => ({key, value: total(list.filter(row => row[0] === key).map(row => row[1]))}))
  }

  try {
    const map = Function(query.Map)
    for (const [id, doc] of docs) if (!query.Filter || matches(id, query.Filter)) map.call(doc)
    if (builtIn) return JSON.stringify(/emit\([^()]*,/.test(query.Map) ? groups() : [total(list.map(row => row[0]))])
    return JSON.stringify(query.Reduce ? Function('result', query.Reduce)(list) : list)
  } catch (e) {
    return 'script execution: ' + (e instanceof Error ? e.message : e)
  }
})

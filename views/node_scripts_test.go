package views

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// userScripts are written as users write them, with no regard for what the fast tier covers.
var userScripts = []struct {
	name string
	spec
}{
	{"regular expression test", spec{Map: `if (/^(hall|kitchen)\b.*lamp/i.test(this.name)) emit(this._id)`}},
	{"regular expression groups", spec{Map: `
		const m = /^(?<major>\d+)\.(?<minor>\d+)/.exec(this.firmware)
		if (m && m.groups.major < 2 && m.groups.minor < 3) emit({id: this._id, firmware: this.firmware})`}},
	{"slug", spec{Map: `emit(this.name.trim().toLowerCase().replace(/[^a-z0-9]+/g, '-'))`}},
	{"title case", spec{Map: `if (this.battery < 20) emit(this.name.replace(/\b\w/g, c => c.toUpperCase()))`}},
	{"label from a template", spec{Map: "const [, n] = this._id.split('/')\n" +
		"if (this.state?.on) emit(`${n.padStart(6, '0')} ${this.name}: ${(this.state.watts / 1000).toFixed(2)} kW`)"}},
	{"count by subnet", spec{
		Map:    `if (this.ip) emit(this.ip.split('.').slice(0, 3).join('.'))`,
		Reduce: `return result.reduce((counts, net) => { counts[net] = (counts[net] || 0) + 1; return counts }, {})`,
	}},
	{"loop over keys", spec{Map: `
		for (var key in this.readings) {
			if (this.readings.hasOwnProperty(key) && this.readings[key] > 98) emit({id: this._id, sensor: key, value: this.readings[key]})
		}`}},
	{"walk all paths", spec{
		Map: `
			(function walk(o, path) {
				Object.keys(o).forEach(k => {
					if (o[k] && typeof o[k] === 'object' && !Array.isArray(o[k])) walk(o[k], path + k + '.')
					else if (typeof o[k] === 'number') emit(path + k)
				})
			})(this, '')`,
		Reduce: `return Array.from(new Set(result)).sort()`,
	}},
	{"tag cloud", spec{
		Map: `(this.tags || []).forEach(tag => emit(tag))`,
		Reduce: `
			const counts = new Map()
			for (const tag of result) counts.set(tag, (counts.get(tag) ?? 0) + 1)
			return [...counts].map(([tag, count]) => ({tag, count})).sort((a, b) => b.count - a.count)`,
	}},
	{"top ten", spec{
		Map:    `if (this.state) emit({id: this._id, watts: this.state.watts})`,
		Reduce: `return result.sort((a, b) => b.watts - a.watts).slice(0, 10)`,
	}},
	{"sort by name", spec{
		Map:    `if (this.type === 'light') emit({name: this.name, id: this._id})`,
		Reduce: `return result.sort((a, b) => a.name.localeCompare(b.name)).map(r => r.id)`,
	}},
	{"median", spec{
		Map: `if (typeof this.battery === 'number') emit(this.battery)`,
		Reduce: `
			const sorted = [...result].sort((a, b) => a - b), at = p => sorted[Math.floor(p * (sorted.length - 1))]
			return {median: at(0.5), p95: at(0.95)}`,
	}},
	{"mean by type", spec{
		Map: `if (this.readings) emit([this.type, this.readings.temperature])`,
		Reduce: `
			var groups = Object.create(null)
			result.forEach(function (row) { (groups[row[0]] = groups[row[0]] || []).push(row[1]) })
			return Object.keys(groups).sort().map(function (type) {
				var sum = groups[type].reduce(function (a, b) { return a + b })
				return {type: type, mean: Math.round(10 * sum / groups[type].length) / 10}
			})`,
	}},
	{"histogram", spec{
		Map: `if (this.state) emit(Math.floor(this.state.watts / 50))`,
		Reduce: `
			const bins = Array.from({length: 10}, (_, i) => ({from: i * 50, count: 0}))
			result.forEach(bin => bins[bin].count++)
			return bins`,
	}},
	{"join in the map", spec{Map: `
		if (this.type !== 'valve') return
		const room = api.getDocument(this.room)
		emit({...this.state, id: this._id, room: room?.name ?? 'unknown', floor: room?.floor})`}},
	{"join in the reduce", spec{
		Map: `if (this.state && this.state.on) emit(this.room)`,
		Reduce: `
			const floors = {}
			api.forEachDocument(id => {
				const doc = api.getDocument(id)
				if (doc.type === 'room') floors[id] = doc.floor
			})
			const on = {}
			result.forEach(room => { on[floors[room]] = (on[floors[room]] || 0) + 1 })
			return on`,
	}},
	{"stale devices", spec{Map: `
		const years = (Date.now() - new Date(this.seen).getTime()) / (365 * 24 * 3600 * 1000)
		if (years > 20) emit(this._id)`}},
	{"count by month", spec{
		Map: `
			if (!this.seen) return
			const d = new Date(this.seen)
			emit(d.getUTCFullYear() + '-' + ('0' + (d.getUTCMonth() + 1)).slice(-2))`,
		Reduce: `const months = {}; for (let i = 0; i < result.length; i++) months[result[i]] = (months[result[i]] || 0) + 1; return months`,
	}},
	{"checks from a table", spec{Map: `
		const checks = {
			'low battery': d => d.battery < 2,
			'no address': d => d.type !== 'room' && !d.ip,
			'too hot': d => d.readings?.temperature > 99,
		}
		const failed = Object.entries(checks).filter(([, check]) => check(this)).map(([name]) => name)
		if (failed.length) emit({id: this._id, failed})`}},
	{"duplicates, with a global", spec{Map: `
		if (typeof owners === 'undefined') owners = {}
		if (this.ip && owners[this.ip]) emit([owners[this.ip], this._id])
		else owners[this.ip] = this._id`}},
}

const userRooms = 40

// userDocument returns a room, or one of the many devices.
func userDocument(random *rand.Rand, i int) string {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	if i < userRooms {
		return fmt.Sprintf(`{"type":"room","name":"Room %d","floor":%d}`, i, i%4)
	}
	seen := time.Date(2024, 1, 1, 0, 0, random.IntN(365*24*3600), 0, time.UTC)
	if random.IntN(50) == 0 {
		seen = time.Unix(0, 0).UTC() // a device whose clock was never set
	}
	return fmt.Sprintf(`{"type":%q,"name":"%s %s %d","room":"d/%d","ip":"10.%d.%d.%d","firmware":"%d.%d.%d","battery":%d,`+
		`"state":{"on":%t,"watts":%d},"readings":{"temperature":%.1f,"humidity":%d,"lux":%d},"tags":[%q,%q],"seen":%q}`,
		pick("light", "plug", "sensor", "blind", "valve"), pick("Hall", "Kitchen", "Büro", "garden", "Attic"), pick("lamp", "ceiling lamp", "heater", "window"),
		random.IntN(1000), random.IntN(userRooms), random.IntN(4), random.IntN(64), random.IntN(256), random.IntN(4), random.IntN(20), random.IntN(10), random.IntN(100),
		random.IntN(2) == 0, random.IntN(500), 100*random.Float64(), random.IntN(100), random.IntN(100),
		pick("indoor", "outdoor"), pick("zigbee", "wifi", "knx", "matter"), seen.Format(time.RFC3339))
}

package trie

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "mqttdb/internal/testbed/seeded"
)

var keys = rapid.OneOf(rapid.Uint64Range(0, 70), rapid.Uint64Range(1<<32-3, 1<<32+40), rapid.Uint64Range(0, 1<<52-1))

// Every copy stays equal to its model while later ones change, and any two differ as their models do.
func TestCopiesFollowTheirModels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		copies, models := []Trie[uint64]{{}}, []map[uint64]*uint64{{}}
		for i := range rapid.IntRange(1, 6).Draw(t, "copies") {
			next, model := copies[i].Fork(), maps.Clone(models[i])
			for _, key := range rapid.SliceOf(keys).Draw(t, "set") {
				model[key] = &key
				next.Set(key, &key)
			}
			for _, key := range rapid.SliceOf(keys).Draw(t, "delete") {
				delete(model, key)
				next.Delete(key)
			}
			copies, models = append(copies, next), append(models, model)
		}
		from, asked := keys.Draw(t, "from"), rapid.SliceOf(keys).Draw(t, "asked")
		for i, c := range copies {
			var want []*uint64
			for _, key := range slices.Sorted(maps.Keys(models[i])) {
				if key >= from {
					want = append(want, models[i][key])
				}
			}
			if got := slices.Collect(c.From(from)); !slices.Equal(got, want) || c.Get(from) != models[i][from] {
				t.Fatalf("copy %d from %d: got %v, want %v", i, from, got, want)
			}
			fetched := c.Fetch(nil, asked)
			for k, key := range asked {
				if fetched[k] != models[i][key] {
					t.Fatalf("copy %d: fetched %v for %d", i, fetched[k], key)
				}
			}
			checkDiff(t, copies[i/2], c, models[i/2], models[i])
		}
	})
}

func checkDiff(t *rapid.T, a, b Trie[uint64], modelA, modelB map[uint64]*uint64) {
	both := maps.Clone(modelA)
	maps.Copy(both, modelB)
	var got, want [][2]*uint64
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if modelA[key] != modelB[key] {
			want = append(want, [2]*uint64{modelA[key], modelB[key]})
		}
	}
	for before, after := range b.Diff(a) {
		got = append(got, [2]*uint64{before, after})
	}
	if !slices.Equal(got, want) {
		t.Fatalf("diff: got %v, want %v", got, want)
	}
}

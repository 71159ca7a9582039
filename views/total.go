package views

import (
	"math"
	"math/big"

	"github.com/tidwall/btree"

	"mqttdb/js/value"
)

// reducer is the name of a built-in reducer.
type reducer string

const (
	count reducer = "_count"
	sum   reducer = "_sum"
	stats reducer = "_stats"
)

// total is what a built-in reducer keeps of one group's values.
type total struct {
	count  int
	sum    exactSum
	values *btree.Map[float64, int] // how often each occurs; only for stats
}

// add counts x in, or out if times is -1.
func (t *total) add(r reducer, x float64, times int) {
	if t.count += times; r == count {
		return
	}
	if t.sum.add(x * float64(times)); r == sum {
		return
	}
	if t.values == nil {
		t.values = new(btree.Map[float64, int])
	}
	if before, _ := t.values.Get(x); before+times == 0 {
		t.values.Delete(x)
	} else {
		t.values.Set(x, before+times)
	}
}

func (t *total) appendJSON(dst []byte, r reducer) []byte {
	number := func(dst []byte, x float64) []byte { return value.AppendJSON(dst, value.Number(x)) }
	switch r {
	case count:
		return number(dst, float64(t.count))
	case sum:
		return number(dst, t.sum.float())
	}
	least, most, sum := math.NaN(), math.NaN(), t.sum.float()
	if t.count > 0 {
		least, _, _ = t.values.Min()
		most, _, _ = t.values.Max()
	}
	dst = number(append(dst, `{"count":`...), float64(t.count))
	dst = number(append(dst, `,"sum":`...), sum)
	dst = number(append(dst, `,"min":`...), least)
	dst = number(append(dst, `,"max":`...), most)
	dst = number(append(dst, `,"mean":`...), sum/float64(t.count))
	return append(dst, '}')
}

// exactSum adds finite numbers without rounding, so their order does not matter and taking one
// out again leaves no trace.
type exactSum struct {
	small int64      // of the integers that fit 32 bits
	rest  *big.Float // of the others
	spare *big.Float
}

// sumBits spans all doubles, with room for the carries. A big.Float stores only the bits in use.
const sumBits = 1024 + 1074 + 64

func (s *exactSum) add(x float64) {
	if math.Abs(x) <= math.MaxInt32 && x == math.Trunc(x) {
		s.small += int64(x)
		return
	}
	if s.rest == nil {
		s.rest, s.spare = new(big.Float).SetPrec(sumBits), new(big.Float).SetPrec(sumBits)
	}
	s.rest, s.spare = s.spare.Add(s.rest, big.NewFloat(x)), s.rest
}

// float returns the double that is nearest to the sum.
func (s *exactSum) float() float64 {
	if s.rest == nil {
		return float64(s.small)
	}
	nearest, _ := s.spare.Add(s.rest, new(big.Float).SetInt64(s.small)).Float64()
	return nearest
}

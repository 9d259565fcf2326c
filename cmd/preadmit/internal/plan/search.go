package plan

// search returns the least n from least to most that passes, or most+1 if none does. It assumes that every
// larger n passes too. It steps out from a guess, because runs far from the answer are slow. When it returns, it
// has tried both n and n-1, where they are in range.
func search(least, guess, most int, passes func(n int) (bool, error)) (int, error) {
	failing := least - 1
	passing := most + 1
	n := guess
	for stride := 1; passing-failing > 1; stride *= 2 {
		ok, err := passes(n)
		switch {
		case err != nil:
			return 0, err
		case ok:
			passing = n
			n = max(n-stride, least)
		default:
			failing = n
			n = min(n+stride, most)
		}
		if failing >= least && passing <= most {
			n = (failing + passing) / 2
		}
	}
	return passing, nil
}

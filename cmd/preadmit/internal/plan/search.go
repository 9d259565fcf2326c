package plan

// search returns the least n from least to most that passes, or most+1. It has
// tried n and n-1, where they are in range. It takes it that more is never worse,
// and steps out from a guess, since runs far from the answer are the slow ones.
func search(least, guess, most int, passes func(n int) (bool, error)) (int, error) {
	failing, passing := least-1, most+1
	for n, stride := guess, 1; passing-failing > 1; stride *= 2 {
		ok, err := passes(n)
		switch {
		case err != nil:
			return 0, err
		case ok:
			passing, n = n, max(n-stride, least)
		default:
			failing, n = n, min(n+stride, most)
		}
		if failing >= least && passing <= most {
			n = (failing + passing) / 2
		}
	}
	return passing, nil
}

package simulator

// Plain has upstream's own SchedulePod choose every node.
func (o Options) Plain() Options {
	o.plain = true
	return o
}

package record

// A TableInput follows one partition of another group's table that is read as an input.
type TableInput struct {
	Epoch uint64 // the highest so far
}

// Admit reports whether the next record counts. A former owner's late write does not.
func (t *TableInput) Admit(r *Record) (bool, error) {
	encoded := FindStamp(r.Headers)
	if encoded == nil {
		return true, nil
	}
	stamp, err := ParseStamp(encoded)
	if err != nil || stamp.Epoch < t.Epoch {
		return false, err
	}
	t.Epoch = stamp.Epoch
	return true, nil
}

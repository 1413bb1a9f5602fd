package doctor

import "unwind/engine/model"

func count(n int, noun string) string { return model.Count(n, noun) }

// some bounds a list in a message.
func some(names []string) string { return model.Some(names, 5) }

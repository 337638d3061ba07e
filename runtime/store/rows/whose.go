package rows

// Whose names the owners and principals whose erasure takes the conversation. Whatever is made from it and can outlast
// it, such as a digest or a fork, keeps the list.
func (h Head) Whose(c Conversation) []string { return h.Began.Whose(c.Target()) }

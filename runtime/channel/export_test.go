package channel

const MaxNotices = maxNotices

var Drain = (*Hub).drain

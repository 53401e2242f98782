package store

// ParseURL lets a test judge a URL without connecting to what it names.
var ParseURL = parseURL

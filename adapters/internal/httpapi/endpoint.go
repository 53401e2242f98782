package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"approvalbot/core/chat"
)

// Endpoint checks the full URL under a config key. An empty value means fallback.
func Endpoint(config chat.Config, key, value, fallback string) (string, error) {
	value = cmp.Or(value, fallback)
	if u, err := url.Parse(value); err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return "", config.Errorf(key, "must be a URL that starts with https:// or http://")
	}
	return value, nil
}

// Explain adds to err what the platform said in a body of the form
// {"error": {"message": …}}, and the hint for its status, if any.
func Explain(err error, hints map[int]string) error {
	failed, ok := errors.AsType[*StatusError](err)
	if !ok {
		return err
	}
	var body struct{ Error struct{ Message string } }
	if json.Unmarshal(failed.Body, &body) == nil && body.Error.Message != "" {
		err = fmt.Errorf("%w: %.300q", err, body.Error.Message)
	}
	if hint := hints[failed.Status]; hint != "" {
		err = fmt.Errorf("%w; %s", err, hint)
	}
	return err
}

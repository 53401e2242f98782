package mask

import "strings"

// minToken is the least that must follow a prefix for a word to count as a token.
const minToken = 16

// ownTokenLength is the least length of the random part of the gateway's tokens and invitation codes.
const ownTokenLength = 24

// tokenPrefixes start the tokens of well-known services. They stay visible, to say whose token it is. Compiling the
// rules of a secret scanner such as gitleaks takes about as long as a whole hook call, so the list is kept here.
var tokenPrefixes = [...]string{
	"abot_request_", "abot_approve_", "abot_admin_", "abot_", "abot-",
	"sk-", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "gsk_", "xai-", "pplx-", "hf_", "r8_", "lsv2_", "nvapi-", "tvly-", "pcsk_",
	"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "ATBB", "ATATT",
	"xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xoxe-", "xoxc-", "xoxd-", "xapp-", "syt_", "SG.", "xkeysib-",
	"AKIA", "ASIA", "ABSK", "LTAI", "AIza", "ya29.", "GOCSPX-", "dop_v1_", "doo_v1_", "dor_v1_", "HRKU-", "fo1_", "fm2_", "nfp_", "rnd_", "sbp_", "sb_secret_",
	"npm_", "pypi-", "rubygems_", "dckr_pat_", "AKCp", "CLOJARS_", "hvs.", "hvb.", "dp.pt.", "dp.st.", "ops_eyJ", "AGE-SECRET-KEY-", "pul-", "tskey-",
	"shpat_", "shpss_", "shpca_", "shppa_", "sq0atp-", "sq0csp-", "EAAA", "lin_api_", "ntn_", "figd_", "PMAK-", "NRAK-", "dapi", "dt0c01.",
	"glsa_", "glc_", "sntrys_", "sntryu_", "sqp_", "squ_", "sgp_", "pscale_tkn_", "pscale_pw_", "pscale_oauth_", "eyJ",
}

func isTokenByte(c byte) bool { return isWord(c) || c == '.' }
func isBase64(c byte) bool    { return isAlpha(c) || isDigit(c) || c == '+' || c == '/' || c == '=' }

// token finds a secret that its own form gives away, in the word at start.
func (f *finder) token(start, end int) {
	text, word := f.text, f.text[start:end]
	if id := strings.TrimPrefix(word, "bot"); at(text, end) == ':' && len(id) >= 6 && skip(id, 0, isDigit) == len(id) {
		f.opaque(end+1, skip(text, end+1, isWord), 30) // a numeric bot id and its key
		return
	}
	if len(word) < minToken && at(text, end) != '.' {
		return
	}
	for _, prefix := range tokenPrefixes {
		if prefix[0] == word[0] && strings.HasPrefix(text[start:], prefix) {
			if prefix == "eyJ" || strings.HasSuffix(prefix, ".") {
				end = skip(text, end, isTokenByte)
			}
			if strings.HasPrefix(prefix, "abot") && end-start-len(prefix) >= ownTokenLength {
				f.spans = append(f.spans, span{start: start + len(prefix), end: end, opaque: true}) // it may be all letters
			}
			f.opaque(start+len(prefix), end, minToken)
			return
		}
	}
	// An encoded bot id, a six-character time and a signature, joined by dots.
	if stamp := end + 7; len(word) >= 23 && strings.ContainsRune("MNO", rune(word[0])) &&
		at(text, end) == '.' && at(text, stamp) == '.' && skip(text, end+1, isWord) == stamp {
		f.opaque(end+1, skip(text, stamp+1, isWord), 34)
	}
}

// opaque records a random-looking stretch of at least the given length.
func (f *finder) opaque(start, end, least int) {
	f.tokenEnd = end
	if end-start >= least && strings.ContainsAny(f.text[start:end], "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") ||
		end-start >= 2*least {
		f.spans = append(f.spans, span{start: start, end: end, opaque: true})
	}
}

// privateKeys finds the body of each PEM private key. Only what looks like
// base64 counts, so that a forged header cannot hide the commands after it.
func (f *finder) privateKeys() {
	text := f.text
	var delimiters map[string]bool
	for i := 0; ; {
		header := strings.Index(text[i:], " PRIVATE KEY")
		if header < 0 {
			return
		}
		i += header + len(" PRIVATE KEY")
		if line := text[max(0, i-40):i]; !strings.Contains(line, "-----BEGIN") {
			continue
		}
		if delimiters == nil {
			delimiters = heredocDelimiters(text)
		}
		for gap := i; i < len(text) && !strings.HasPrefix(text[i:], "-----END"); {
			if text[i] == '\\' {
				i = min(i+2, len(text))
				continue
			}
			end := skip(text, i, isBase64)
			if end == i {
				i++
				continue
			}
			gap = skip(text, max(end, gap), func(c byte) bool { return c <= ' ' || c == '\\' || c == 'n' || c == 'r' })
			last := strings.HasPrefix(text[gap:], "-----END")
			run := text[i:end]
			if (len(run) >= minToken || last) && !delimiters[run] && (run != strings.ToLower(run) || strings.HasSuffix(run, "=")) {
				f.spans = append(f.spans, span{start: i, end: end, opaque: true})
			}
			i = end
			if !last && gap > end+1 {
				i = gap - 1
			}
		}
	}
}

// heredocDelimiters lists the words that end here-documents. Hiding one would make the commands after it look like data.
func heredocDelimiters(text string) map[string]bool {
	words := map[string]bool{}
	for _, rest, ok := strings.Cut(text, "<<"); ok; _, rest, ok = strings.Cut(rest, "<<") {
		start := skip(rest, 0, func(c byte) bool { return isBlank(c) || isQuote(c) || c == '-' || c == '\\' })
		words[rest[start:skip(rest, start, isBase64)]] = true
	}
	return words
}

package adapter

import (
	"net/http"
	"sync"
	"time"
)

const (
	// lessonLife is how long a server that has since been mended is still worked around.
	lessonLife = time.Hour
	maxLessons = 16 << 10
)

// lesson is one repair that an endpoint needs.
type lesson struct {
	remedy  remedy
	subject string
}

type remedy int

const (
	heedPhrase         remedy = iota + 1 // of a phrase that a wire format asks about
	omitSampling                         // of the options that were refused
	avoidEffort                          // of an effort
	instructOutput                       // of a schema's digest
	plainTool                            // of a tool's digest
	leaveToolOut                         // of a tool's digest
	limitTools                           // of how many it takes
	plainHistory                         // of the ID of the last answer that it covers
	leaveAttachmentOut                   // of its digest
)

// scope is whom a lesson is about. What a provider refuses one account it may allow another.
type scope struct {
	client                               *http.Client
	makerURL, endpoint, account, modelID string
}

type scopedLesson struct {
	scope
	lesson
}

// memory holds lessons for a while. To forget one costs a refused request and no more, so nothing is stored.
type memory struct {
	mu      sync.Mutex
	expires map[scopedLesson]time.Time
}

var lessons = memory{expires: map[scopedLesson]time.Time{}}

func (m *memory) has(s scope, l lesson) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	expiry, known := m.expires[scopedLesson{s, l}]
	return known && time.Now().Before(expiry)
}

// hasAny goes by the empty lesson, which is learned with every other.
func (m *memory) hasAny(s scope) bool { return m.has(s, lesson{}) }

func (m *memory) learn(s scope, learned []lesson) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range learned {
		if l == (lesson{remedy: plainHistory}) {
			continue // a message with no ID could be any conversation's
		}
		for key := range m.expires {
			if len(m.expires) < maxLessons {
				break
			}
			delete(m.expires, key)
		}
		expiry := time.Now().Add(lessonLife)
		m.expires[scopedLesson{s, l}], m.expires[scopedLesson{s, lesson{}}] = expiry, expiry
	}
}

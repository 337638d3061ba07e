package buckettest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
)

const startTime = 2 * time.Minute

// seaweed is one SeaweedFS process that is master, volume server, filer and S3 gateway.
type seaweed struct {
	t            testing.TB
	program, dir string
	flags        []string
	address      string // of its S3 gateway
	running      *exec.Cmd
}

func newSeaweed(t testing.TB, program string) *seaweed {
	s := &seaweed{t: t, program: program, dir: t.TempDir()}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, AccessKey, SecretKey)
	if err := os.WriteFile(filepath.Join(s.dir, "s3.json"), []byte(identities), 0o600); err != nil {
		t.Fatal(err)
	}
	s.flags = []string{
		"server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-volume.max=40", "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-master.raftHashicorp", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0",
	}
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port.grpc=", ".port="} {
			// Each stays taken until all are chosen, so that no two are the same.
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			defer listener.Close()
			s.address = listener.Addr().String()
			s.flags = append(s.flags, "-"+part+flag+strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
		}
	}
	t.Cleanup(s.kill)
	return s
}

// start returns once an object can be written and read. SeaweedFS listens well before that.
func (s *seaweed) start(client *minio.Client) {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	s.running = exec.Command(s.program, s.flags...)
	s.running.Dir, s.running.Stdout, s.running.Stderr = s.dir, log, log
	if err := s.running.Start(); err != nil {
		s.t.Fatal(err)
	}
	deadline := time.Now().Add(startTime)
	for err := s.probe(client); err != nil; err = s.probe(client) {
		if time.Now().After(deadline) {
			logged, _ := os.ReadFile(log.Name()) // it is only a hint
			s.t.Fatalf("SeaweedFS did not start: %v\n%s", err, logged[max(len(logged)-2000, 0):])
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *seaweed) probe(client *minio.Client) error {
	ctx := s.t.Context()
	_ = client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}) // it may exist, and the write fails if it does not
	const size = 64 << 10                                         // too large for the filer to keep by itself
	body := strings.NewReader(strings.Repeat("x", size))
	if _, err := client.PutObject(ctx, Bucket, "probe", body, size, minio.PutObjectOptions{}); err != nil {
		return err
	}
	object, err := client.GetObject(ctx, Bucket, "probe", minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	_, err = io.Copy(io.Discard, object)
	return err
}

func (s *seaweed) kill() {
	if s.running != nil && s.running.Process != nil {
		_ = s.running.Process.Kill() // it may have ended by itself
		_ = s.running.Wait()
		s.running = nil
	}
}

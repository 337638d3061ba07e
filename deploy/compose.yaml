# Three nodes on one machine, for trying Wardrik. They answer on ports 4741, 4742 and 4743.
#
#   export WARDRIK_KEY=...   # from wardrikd keygen
#   docker compose -f deploy/compose.yaml up --build -d
#   docker compose -f deploy/compose.yaml exec a wardrikd token bootstrap --rpc a:4748
name: wardrik

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  environment:
    WARDRIK_KEY: ${WARDRIK_KEY:?set it to the output of wardrikd keygen}
    WARDRIK_JOIN: a,b,c
    WARDRIK_EXPECT: "3"
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  restart: unless-stopped
  stop_grace_period: 120s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  a:
    <<: *node
    hostname: a
    ports: ["127.0.0.1:4741:4747"]
    volumes: ["a:/var/lib/wardrik"]
  b:
    <<: *node
    hostname: b
    ports: ["127.0.0.1:4742:4747"]
    volumes: ["b:/var/lib/wardrik"]
  c:
    <<: *node
    hostname: c
    ports: ["127.0.0.1:4743:4747"]
    volumes: ["c:/var/lib/wardrik"]

volumes:
  a:
  b:
  c:

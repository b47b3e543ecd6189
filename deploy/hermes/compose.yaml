# One agent behind the broker. Give each agent a service like this, with a data folder of its own.
name: hermes

services:
  sales:
    image: hermes-guarded
    pull_policy: never
    container_name: hermes-sales
    command: [gateway, run]
    restart: unless-stopped
    security_opt: [no-new-privileges:true]
    # With raw sockets, an agent could pose as the proxy and read its neighbours' calls.
    cap_drop: [NET_RAW]
    networks: [agents]
    volumes:
      - /opt/hermes-deploy/data/sales:/opt/data

networks:
  agents:
    name: peerwall-agents
    external: true

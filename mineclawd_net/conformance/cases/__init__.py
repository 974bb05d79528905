"""The cases. Each is a function of a stage, named for what it shows, under the rules that it tests."""

from mineclawd_net.conformance.cases import (
    both_ends,
    relay_calls,
    relay_link,
    relay_players,
    server_link,
    server_players,
    server_requests,
)

SERVER_CASES = (*both_ends.cases, *server_link.cases, *server_players.cases, *server_requests.cases)
RELAY_CASES = (*both_ends.cases, *relay_link.cases, *relay_players.cases, *relay_calls.cases)

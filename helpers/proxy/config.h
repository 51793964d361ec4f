/* What `start` has said: see protocol/proxy.h. It never changes, so any thread may read it. */
#pragma once

#include "protocol/json.h"
#include "protocol/proxy.h"

struct proxy_config {
	struct strlist hosts, variables;
	bool asks_unlisted;
	size_t max_connections;
	double head_seconds, connect_seconds, idle_seconds;
};

extern struct proxy_config proxy_config;

void proxy_config_load(const struct json *start);

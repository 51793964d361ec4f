#include "helpers/proxy/config.h"

struct proxy_config proxy_config;

void
proxy_config_load(const struct json *start)
{
	const struct json *limits = json_get(start, "limits");

	proxy_config = (struct proxy_config){
	    .asks_unlisted = json_bool(json_get(start, "asks_unlisted"), false),
	    .max_connections = json_integer(json_get(limits, "connections"), PROXY_MAX_CONNECTIONS),
	    .head_seconds = json_number(json_get(limits, "head_seconds"), PROXY_HEAD_SECONDS),
	    .connect_seconds =
	        json_number(json_get(limits, "connect_seconds"), PROXY_CONNECT_SECONDS),
	    .idle_seconds = json_number(json_get(limits, "idle_seconds"), PROXY_IDLE_SECONDS),
	};
	json_read_strings(json_get(start, "hosts"), &proxy_config.hosts);
	json_read_strings(json_get(start, "variables"), &proxy_config.variables);
}

#include "protocol/variables.h"

#include <string.h>

#include "common/alloc.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const *const names[] = {
    [VARIABLE_ALWAYS] =
        NAMES("PATH", "TZ", "PYENV_ROOT", "PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN",
              "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    [VARIABLE_TOOLCHAIN] =
        NAMES("RUSTUP_HOME", "GOROOT", "JAVA_HOME", "CUDA_HOME", "UV_PYTHON_INSTALL_DIR",
              "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GIT_CONFIG_GLOBAL", "IPYTHONDIR"),
    [VARIABLE_PROXY] = NAMES("http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTP_PROXY",
                             "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
    [VARIABLE_CERTIFICATE] =
        NAMES("SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
              "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "NPM_CONFIG_CAFILE",
              "CARGO_HTTP_CAINFO", "CONDA_SSL_VERIFY"),
    [VARIABLE_GPU] =
        NAMES("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES",
              "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", "LD_LIBRARY_PATH"),
};

enum variable_use
variable_use(const char *name)
{
	for (enum variable_use use = VARIABLE_ALWAYS; use < COUNT_OF(names); use++)
		for (const char *const *known = names[use]; *known; known++)
			if (strcmp(*known, name) == 0)
				return use;
	return VARIABLE_WITHHELD;
}

const char *const *
variable_names(enum variable_use use)
{
	return names[use];
}

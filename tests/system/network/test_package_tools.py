"""Real tools in a session, with no set-up, against servers that want a secret over TLS."""
import io
import json
import os
import shutil
import tarfile

import pytest

import pythons
import sites
from harness import ok
from networking import page, secret, start
from spawning import output_of

CREDENTIALS = "me:the-real-value"
UV = pythons.FOLDER / "uv/bin/uv"
R_DESCRIPTION = "Package: tiny\nVersion: 1.0\nTitle: Tiny\nDescription: Tiny.\nLicense: MIT\n"


def archive(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as packed:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            packed.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


@pytest.fixture
def authority(lab):
    """The user trusts it."""
    made = sites.Authority(lab.root / "authority")
    lab.env["SSL_CERT_FILE"] = str(made.certificate)
    return made


@pytest.fixture
def site(authority):
    with sites.Site({}, "127.0.0.2", authority.server("127.0.0.2")) as server:
        yield server


def open_for(lab, site, kernel="bash", **fields):
    return lab.serve().open(kernel=kernel, secrets=[secret([site.at])], **fields)


def test_pip_installs_into_the_home_and_into_a_venv(lab, site):
    site.pages |= sites.index_pages("tiny", "ANSWER = 42")
    session = open_for(lab, site, "python")
    install = f"install -q --index-url https://me:$TOKEN@{site.at}/simple tiny"
    ok(session.run(f"%pip {install.replace('$', '$$')}"))
    assert session.value("import tiny; tiny.ANSWER") == "42"
    assert set(site.heard()) == {sites.basic(CREDENTIALS)}
    output_of(session, f"python3 -m venv --without-pip v && python3 -m pip --python v/bin/python "
                       f"{install} && v/bin/python -c 'import tiny'")


def test_the_users_authority_is_trusted_with_and_without_secrets(lab, site):
    site.pages["/"] = "42"
    supervisor = lab.serve()
    for name, secrets in ("a", []), ("b", [secret(["npm"])]):
        session = start(supervisor, session=name, allow_hosts=[site.at], secrets=secrets)
        assert page(session, site.url) == "42"


@pytest.mark.skipif(not UV.exists(), reason="uv is missing: run scripts/conda")
def test_uv(lab, site):
    site.pages |= sites.index_pages("tiny", "print(42)")
    lab.env["PATH"] += os.pathsep + str(UV.parent)
    response = ok(open_for(lab, site).run(
        f"uv venv -q && uv pip install --index-url https://me:$TOKEN@{site.at}/simple tiny"
        " && .venv/bin/python -c 'import tiny'"))
    assert response["stdout"] == "42\n" and "hardlink" not in response["stderr"]
    assert sites.basic(CREDENTIALS) in site.heard()


def test_git_and_curl(lab, site):
    lab.run("git", "init", "-q", "--bare", lab.root / "served/repo", check=True)
    site.pages |= sites.git_pages(lab.root / "served", CREDENTIALS) | {"/page": "42"}
    assert open_for(lab, site).stdout(f"""
        git clone -q https://me:$TOKEN@{site.at}/repo && cd repo &&
        git -c user.name=A -c user.email=a@example.org commit -q --allow-empty -m pushed &&
        git push -q origin HEAD:refs/heads/new && curl -sH "Authorization: $TOKEN" {site.url}/page
        """) == "42"
    log = lab.run("git", "-C", lab.root / "served/repo", "log", "--format=%s", "new")
    assert log.stdout == "pushed\n"
    assert site.heard()[-1] == "the-real-value"


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_npm_and_nodes_fetch(lab, authority):
    with sites.Site({}, tls=authority.server("npm.localhost")) as site:
        url, manifest = site.url_as("npm.localhost"), {"name": "tiny", "version": "1.0.0"}
        site.pages |= {
            "/tiny": json.dumps({"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {
                "1.0.0": manifest | {"dist": {"tarball": f"{url}/tiny.tgz"}}}}),
            "/tiny.tgz": archive({"package/package.json": json.dumps(manifest),
                                  "package/index.js": "console.log(42)"})}
        session = lab.serve().open(kernel="bash", allow_hosts=[site.at],
                                   secrets=[secret([f"npm.localhost:{site.port}"])])
        # Without no_proxy, this name goes the way of any other.
        assert session.stdout(f"""
            unset no_proxy NO_PROXY
            npm install -s --no-audit --no-update-notifier --registry {url} tiny &&
            node -e 'require("tiny")
                fetch("{url}/tiny", {{headers: {{Authorization: process.env.TOKEN}}}})'
            """) == "42\n"
    assert site.heard()[-1] == "the-real-value"


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize("kernel", ["r", "bash"])
def test_r_installs_a_package(lab, site, kernel):
    site.pages |= {
        "/src/contrib/PACKAGES": R_DESCRIPTION,
        "/src/contrib/tiny_1.0.tar.gz": archive({
            "tiny/DESCRIPTION": R_DESCRIPTION, "tiny/NAMESPACE": "export(answer)\n",
            "tiny/R/tiny.R": "answer <- 42\n"})}
    code = (f'install.packages("tiny", repos = "{site.url}", quiet = TRUE, '
            'INSTALL_opts = c("--no-test-load", "--no-help")); cat(tiny::answer)')
    session = open_for(lab, site, kernel)
    assert session.stdout(code if kernel == "r" else f"Rscript -e '{code}'") == "42"


@pytest.mark.skipif(not shutil.which("javac"), reason="no JDK is installed")
def test_java(lab, site):
    site.pages["/"] = "42"
    lab.write("Get.java", """class Get { public static void main(String[] words) throws Exception {
        var connection = java.net.URI.create(words[0]).toURL().openConnection();
        connection.setRequestProperty("Authorization", System.getenv("TOKEN"));
        connection.getInputStream().transferTo(System.out);
    } }""")
    session = open_for(lab, site, workspace=str(lab.workspace))
    assert session.stdout(f"java Get.java {site.url}/") == "42"
    assert site.heard() == ["the-real-value"]

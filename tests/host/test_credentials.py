from hostlatch.credentials.file import FileCredentials


def test_values_are_write_only_and_the_environment_is_a_second_source(launch, home):
    tool = launch("serve", "tool:host", env={"BOTH": "from-env", "EMPTY": ""})

    def sources():
        described = tool.call("credentials/describe", refs=["BOTH", "EMPTY"])
        assert described["EMPTY"] == {"configured": False, "writable": True}
        return described["BOTH"]

    assert sources() == {"configured": True, "source": "env", "writable": True}
    tool.call("credentials/set", ref="BOTH", value="from-file")
    assert sources() == {"configured": True, "source": "file", "writable": True}
    assert tool.call("credentials/list") == {"refs": ["BOTH"]}
    assert tool.call("tool/knows", ref="BOTH", value="from-file")
    tool.call("credentials/unset", ref="BOTH")
    assert tool.call("tool/knows", ref="BOTH", value="from-env")

    file = home / ".credentials.yaml"
    file.write_text(file.read_text().replace("refs: {}", "refs: {BOTH: by-hand}"))
    assert sources()["source"] == "file"
    for ref, value in [("sk-pasted-key", "x"), ("A", ""), ("A", "x" * 70_000)]:
        error = tool.error("credentials/set", ref=ref, value=value)
        assert (error["code"], "sk-" in error["message"]) == ("gateway/bad-request", False)


def test_a_key_is_refused_as_a_new_name_but_a_stored_name_works(web, home):
    for key in ("hf_AbCdEfGhIjKlMnOpQrStUvWxYzAbCdEfGh", "gsk_" + "a1B2" * 13, "abcdef12" * 4):
        for error in (
            web.error("credentials/set", ref=key, value="x"),
            web.error("llm/discoverModels", baseUrl=web.origin, apiKeyRef=key),
        ):
            assert ("looks like a key" in error["message"], key in str(error)) == (True, False)
    for name in ("AZURE_OPENAI_API_KEY_EASTUS2_PRODUCTION", "myKey2", "ELASTICSEARCHCLOUDPASSWORD"):
        web.call("credentials/set", ref=name, value="x")
    FileCredentials(home).set_ref("openaiApiKeyForProduction", "old")
    web.call("credentials/set", ref="openaiApiKeyForProduction", value="new")
    assert len(web.call("credentials/list")["refs"]) == 4

"""OpenAI's and MCP's own Python clients, against the cluster that the Go test names."""

import os
import unittest

import httpx2
import mcp
import openai
import pydantic
from mcp.client.streamable_http import streamable_http_client

URLS = os.environ["WARDRIK_URLS"].split(",")
TOKEN = os.environ["WARDRIK_TOKEN"]


class Place(pydantic.BaseModel):
    city: str


class OpenAI(unittest.TestCase):
    def setUp(self):
        self.client = self.enterContext(openai.OpenAI(base_url=URLS[2] + "/v1", api_key=TOKEN))
        self.chat = self.client.chat.completions

    def test_completion(self):
        completion = self.chat.create(
            model="acme/support",
            messages=[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hello"}],
            temperature=0,
        )
        openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
        self.assertEqual(completion.choices[0].message.content, "hello")
        self.assertGreater(completion.usage.prompt_tokens, 0)

    def test_stream(self):
        text = "/slow 5\none two"
        chunks = list(self.chat.create(model="acme/support", messages=[{"role": "user", "content": text}], stream=True))
        for chunk in chunks:
            openai.types.chat.ChatCompletionChunk.model_validate(chunk.to_dict())
        self.assertEqual("".join(chunk.choices[0].delta.content or "" for chunk in chunks), text)

    def test_parse(self):
        messages = [{"role": "user", "content": '{"city": "Oslo"}'}]
        completion = self.chat.parse(model="acme/support", messages=messages, response_format=Place)
        self.assertEqual(completion.choices[0].message.parsed, Place(city="Oslo"))

    def test_error(self):
        with self.assertRaises(openai.NotFoundError) as caught:
            self.chat.create(model="nobody", messages=[{"role": "user", "content": "hello"}])
        self.assertEqual(caught.exception.code, "not_found")


class MCP(unittest.IsolatedAsyncioTestCase):
    async def test_ask(self):
        async with (
            httpx2.AsyncClient(headers={"Authorization": "Bearer " + TOKEN}, timeout=60) as http,
            mcp.Client(streamable_http_client(URLS[1] + "/mcp?agent=acme/support", http_client=http)) as client,
        ):
            self.assertEqual([tool.name for tool in (await client.list_tools()).tools], ["ask"])
            result = await client.call_tool("ask", {"content": "hello"})
            self.assertEqual(result.content[0].text, "hello")


if __name__ == "__main__":
    unittest.main()

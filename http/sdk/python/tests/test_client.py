"""TestPackages, in cmd/wardrikd/e2e, sets the stage: three daemons, a fake model, and a way to kill a node."""

import asyncio
import contextlib
import json
import os
import threading
import unittest
from typing import Annotated

import httpx
import pydantic

import wardrik
from wardrik import AsyncClient, Call, Client, tool

STAGE = json.loads(os.environ["WARDRIK_STAGE"])
CLUSTER = {"url": STAGE["urls"], "token": STAGE["token"]}
ECHO = {"model": "test:echo"}


def direct(action):
    """kill ends the first node, which is the one that a new client uses, and lets a held answer go on."""
    httpx.post(f"{STAGE['control']}/{action}", timeout=120).raise_for_status()


def calling(name, **arguments):
    return f"/call workers__{name} {json.dumps(arguments)}"


class Blocking(unittest.TestCase):
    def setUp(self):
        self.api = self.enterContext(Client(**CLUSTER))

    def test_an_empty_id_is_no_id(self):
        self.api.agent.define("py/once", ECHO)
        for empty in ("", None):
            reply = self.api.reply("py/once", {"id": empty, "content": "hi"})
            self.assertRegex(reply["message"], r"^msg_[0-9a-f]{32}$")  # a node's own are shorter

    def test_errors_have_their_class(self):
        with self.assertRaises(wardrik.NotFound) as caught:
            self.api.agent.read("py/none")
        self.assertEqual(caught.exception.status, 404)
        with self.assertRaisesRegex(wardrik.NotSupported, "modle"):
            self.api.agent.define("py/bad", {"modle": "x"})
        with Client(STAGE["urls"], "wrk_wrong") as stranger, self.assertRaises(wardrik.Unauthorized):
            stranger.serve(tool(name="a")(lambda: ""))

        self.api.agent.define("py/refused", {"model": STAGE["model"]})
        with self.assertRaises(wardrik.RunError) as caught:
            self.api.reply("py/refused", "refuse")
        self.assertEqual(caught.exception.reply["status"], "failed")

    def test_lists_are_iterated_page_after_page(self):
        ids = ["pypage/a", "pypage/b", "pypage/c"]
        for id in ids:
            self.api.agent.define(id, ECHO)
        self.assertEqual([agent["id"] for agent in self.api.agents.list_all(resources=["pypage/*"], limit=2)], ids)
        for id in ["m1", "m2", "m2", "m3"]:
            self.assertEqual(self.api.reply(ids[0], {"id": id, "content": id})["text"], id)
        self.assertEqual(len(list(self.api.agent.runs_all(ids[0], limit=1))), 3)
        self.assertEqual(len(list(self.api.agent.events_all(ids[0], types=["wardrik.run.completed"], limit=2))), 3)

    def test_files_keep_their_bytes(self):
        self.api.agent.define("py/files", ECHO)
        etag = self.api.files.write("py/files", "a b/ü?.bin", b"\0\xff").etag
        self.assertEqual(self.api.files.read("py/files", "a b/ü?.bin"), wardrik.Versioned(b"\0\xff", etag))
        self.api.files.write("py/files", "a b/ü?.bin", "new", if_match=etag)
        with self.assertRaises(wardrik.Conflict):
            self.api.files.write("py/files", "a b/ü?.bin", "late", if_match=etag)
        self.api.agent.forget("py/files")

    def test_unicode_line_breaks_stay_in_a_stream(self):
        self.api.agent.define("py/breaks", ECHO)
        self.assertEqual("".join(self.api.stream("py/breaks", "one\u2028two\x85three")), "one\u2028two\x85three")

    def test_a_stream_outlives_its_node(self):
        self.addCleanup(direct, "restart")
        self.api.agent.define("py/story", {"model": STAGE["model"]})
        stream = self.api.stream("py/story", "story")
        first = next(stream)
        direct("kill")
        self.assertEqual(first + "".join(stream), STAGE["story"])


class Order(pydantic.BaseModel):
    id: str
    cents: Annotated[int, pydantic.Field(gt=0)]


class Asyncio(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.api = await self.enterAsyncContext(AsyncClient(**CLUSTER))

    async def shop(self, agent, *tools):
        """Serves tools until the test ends, to an agent that may call them unasked."""
        worker = await self.enterAsyncContext(AsyncClient(**CLUSTER))
        serving = asyncio.create_task(worker.serve(*tools))

        async def stop():
            serving.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await serving

        self.addAsyncCleanup(stop)
        options = {f"workers/{one.name}": {"required": True} for one in tools}
        policy = {"allow": ["workers/*"]}
        await self.api.agent.define(agent, {**ECHO, "tools": list(options), "tool_options": options, "policy": policy})

    async def test_tools_report_fail_defer_and_are_cancelled(self):
        key, stopped = asyncio.Future(), threading.Event()

        @tool(read_only=True)
        def look(order: Order, call: Call, schema: str = "plain"):
            return {"cents": order.cents, "by": call.agent, "schema": schema}

        @tool
        def fail():
            raise ValueError("out of stock")

        @tool
        async def later(call: Call):
            key.set_result(call.idempotency_key)
            raise wardrik.Deferred

        @tool
        def slow(call: Call):
            call.progress(1, 4)
            call.cancelled.wait()
            stopped.set()

        await self.shop("py/shop", look, fail, later, slow)
        reply = await self.api.reply("py/shop", calling("look", order={"id": "A1", "cents": 5}))
        for part in ['"cents":5', '"by":"py/shop"', '"schema":"plain"']:
            self.assertIn(part, reply["text"])
        self.assertIn("out of stock", (await self.api.reply("py/shop", calling("fail")))["text"])

        answer = asyncio.create_task(self.api.reply("py/shop", calling("later")))
        await self.api.agent.finish("py/shop", await key, wardrik.result_of("exported"))
        self.assertIn("exported", (await answer)["text"])

        async for event in self.api.reply_events("py/shop", calling("slow")):
            if event["type"] == "wardrik.tool_call.progress":
                self.assertEqual((event["data"]["progress"], event["data"]["total"]), (1, 4))
                await self.api.agent.cancel("py/shop")
        self.assertTrue(await asyncio.to_thread(stopped.wait, 60))
        self.assertEqual(len([run async for run in self.api.agent.runs_all("py/shop", limit=1)]), 4)

    async def test_a_stream_outlives_its_node(self):
        self.addCleanup(direct, "restart")
        await self.api.agent.define("py/tale", {"model": STAGE["model"]})
        stream = self.api.stream("py/tale", "story")
        first = await anext(stream)
        await asyncio.to_thread(direct, "kill")
        self.assertEqual(first + "".join([text async for text in stream]), STAGE["story"])

    async def test_a_call_and_its_reply_outlive_their_node(self):
        self.addCleanup(direct, "restart")
        keys = []

        @tool(idempotent=True)
        def refund(call: Call):
            keys.append(call.idempotency_key)
            if len(keys) == 1:
                direct("kill")
            return "refunded"

        await self.shop("py/refunds", refund)
        self.assertIn("refunded", (await self.api.reply("py/refunds", calling("refund")))["text"])
        self.assertEqual(keys, [keys[0], keys[0]])
        self.assertEqual(len((await self.api.agent.runs("py/refunds"))["runs"]), 1)

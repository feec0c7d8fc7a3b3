"""Uses many native types of the standard library, and has no garbage."""

import asyncio
import concurrent.futures
import decimal
import gc
import itertools
import xml.etree.ElementTree

from harness import serve


async def main():
    kept = [
        asyncio.ensure_future(asyncio.sleep(100)),
        concurrent.futures.ThreadPoolExecutor().submit(decimal.Decimal, 1).result(),
        itertools.tee(zip([[0]], map(str, [[1]]))),
        xml.etree.ElementTree.fromstring("<a><b/></a>"),
    ]
    await asyncio.sleep(0.01)
    while gc.collect():
        pass
    gc.disable()
    serve()
    return kept


asyncio.run(main())

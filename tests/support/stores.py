import time

from middleout.config.schema import Store
from middleout.store.interface import Item
from middleout.store.open import open_store


def store_at(url, **settings):
    return open_store(Store(url=url, **settings))


def item(key, text="text", tenant="a", kind="block", seconds=1000):
    return Item(tenant, kind, key, text, round(time.time() + seconds, 3))

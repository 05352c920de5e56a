-- KEYS: the stamps, the heads, then the logs. One script, so that all three are of one moment.
return {redis.call('HMGET', KEYS[1], unpack(KEYS, (#KEYS + 3) / 2)), redis.call('MGET', unpack(KEYS, 2))}

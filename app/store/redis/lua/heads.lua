-- KEYS: the stamps, any heads, then the logs. ARGV: the names. One script, so that all are of one moment.
return {redis.call('HMGET', KEYS[1], unpack(ARGV)), redis.call('MGET', unpack(KEYS, 2))}

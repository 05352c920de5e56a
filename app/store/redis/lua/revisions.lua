-- The caller cuts off what follows each revision, which is quicker there.
return stamps

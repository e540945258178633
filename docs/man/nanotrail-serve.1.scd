nanotrail-serve(1)

# NAME

nanotrail-serve - store traces and streams for other programs and machines

# SYNOPSIS

*nanotrail serve* *--dir* _DIR_ [*--listen* _ADDRESS_]... [_OPTION_...]

# DESCRIPTION

Keeps each store as the file _DIR/NAME.ntr_, and serves many writers and readers
at once, until SIGINT or SIGTERM. Verbs and the C API take a store in place of a
file:

*ntr:*_NAME_
	On the default socket.

*ntr:///*_SOCKET_*/*_NAME_
	On another Unix socket.

*ntr://*_HOST_*:*_PORT_*/*_NAME_
	By TCP. Neither the token nor the data is encrypted: listen on loopback and
	tunnel, as _streams.md_ shows.

# OPTIONS

*-d*, *--dir* _DIR_
	The folder of the stores. It is made if need be.

*-l*, *--listen* _ADDRESS_
	A socket's path, or _HOST_:_PORT_. No host means loopback, and port 0 any
	free port. May be repeated. The default is the default socket.

*--token-file* _FILE_
	Its first line is the token that TCP clients must give.

*--threads* _N_
	Threads that compress. The default is one for each CPU, up to 16.

*--client-memory* _SIZE_
	The most that one client's segments may take (default 256M). Each stream has
	three.

*--max-clients* _N_
	The most clients at once (default 256).

# ENVIRONMENT

*NANOTRAIL_SOCKET*
	The default socket, in place of _/tmp/nanotrail-serve-UID/socket_.

*NANOTRAIL_TOKEN*
	A client's token, and the server's if there is no *--token-file*.

# EXAMPLE

```
nanotrail serve --dir traces &
sudo nanotrail record -o ntr:build -- make
nanotrail why ntr:build
```

# SEE ALSO

*nanotrail*(1), *nanotrail-record*(1), *nanotrail-recover*(1)

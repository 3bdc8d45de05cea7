"""Running on a Dask cluster. Dask is imported only here, and this package only when a cluster is asked for."""

from importlib.util import find_spec

from srlc.grammar.diagnostics import error

if find_spec("distributed") is None:
    raise error("a cluster needs Dask, which is not installed", hint="install it with `pip install 'srlc[cluster]'`")

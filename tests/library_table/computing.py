"""The libraries that keep no file. Each use is small, but is shared among the pool's threads."""
from .case import THREADS, Case, Remedy

ENVIRONMENT = dict.fromkeys(
    ["MKL_NUM_THREADS", "NPROC", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS"],
    str(THREADS)) | {"MKL_DYNAMIC": "false"}

ROWS = 100_000
TOTAL = ROWS * (ROWS - 1) // 2

# A model is to learn that y is whether x is below a bound, and so tell what the bound is.
SAMPLES = """
import numpy
x = numpy.tile(numpy.arange(50.0), 40).reshape(-1, 1).repeat(4, axis=1)
def learn(model, n):
    return int(model.fit(x, x[:, 0] <= n % 40).predict(x[:50]).sum())
"""

MATRICES = """
def work(n):
    return int((numpy.full((200, 200), float(n)) @ numpy.ones((200, 200))).sum())
"""


def bound(n):
    return n % 40 + 1


def product(n):
    return n * 200**3


def shifted_total(n):
    return TOTAL + n * ROWS


def numba(layer, **fields):
    return Case(f"numba-{layer}", f"numba, `parallel` on `{layer}`", "numba.__version__", f"""
import numba, numpy
numba.config.THREADING_LAYER = {layer!r}
values = numpy.arange({ROWS})
@numba.njit(parallel=True)
def total(values, n):
    result = 0
    for i in numba.prange(len(values)):
        result += values[i] + n
    return result
def work(n):
    return total(values, n)
""", shifted_total, **fields)


CASES = [
    Case("polars", "polars", "polars.__version__", f"""
import polars
frame = polars.select(v=polars.int_range({ROWS})).with_columns(k=polars.col('v') % 100)
frame.write_parquet('a.parquet', row_group_size={ROWS // 8})
def work(n):
    groups = polars.scan_parquet('a.parquet').group_by('k').agg((polars.col('v') + n).sum())
    return groups.sort('k').collect()['v'].sum()
""", shifted_total),

    Case("duckdb-memory", "DuckDB in memory", "duckdb.__version__", f"""
import duckdb
db = duckdb.connect(config=dict(threads={THREADS}))
db.execute('create table t as select range % {ROWS} v from range({5 * ROWS})')
def work(n):
    return db.execute('select sum(v + ?) // 5 from t', [n]).fetchone()[0]
""", shifted_total, lost="db.execute('insert into t values (?)', [work({n})])"),

    Case("pyarrow", "pyarrow", "pyarrow.__version__", f"""
import pyarrow, pyarrow.compute, pyarrow.parquet
pyarrow.set_cpu_count({THREADS})
table = pyarrow.table(dict(v=range({ROWS}), k=[v % 100 for v in range({ROWS})]))
pyarrow.parquet.write_table(table, 'a.parquet', row_group_size={ROWS // 8})
def work(n):
    table = pyarrow.parquet.read_table('a.parquet')
    table = table.append_column('w', pyarrow.compute.add(table['v'], n))
    return sum(table.group_by('k').aggregate([('w', 'sum')])['w_sum'].to_pylist())
""", shifted_total),

    # Debian's NumPy, since conda's uses MKL beside PyTorch. The variable cannot exceed the cores.
    Case("openblas", "NumPy with OpenBLAS", "numpy.__version__", f"""
import ctypes, numpy, os
ctypes.CDLL('libopenblas.so.0', os.RTLD_NOLOAD).openblas_set_num_threads({THREADS})
""" + MATRICES, product, python="/usr/bin/python3"),

    Case("torch", "PyTorch", "torch.__version__", f"""
import torch
torch.set_num_threads({THREADS})
def work(n):
    weights = torch.ones(200, 200, dtype=torch.float64, requires_grad=True)
    (torch.full((200, 200), n, dtype=torch.float64) @ weights).sum().backward()
    return int(weights.grad.sum())
""", product),

    Case("jax", "jax", "jax.__version__", """
import jax, jax.numpy as jnp
jax.config.update('jax_enable_x64', True)
@jax.jit
def total(n):
    return (jnp.full((200, 200), n) @ jnp.ones((200, 200))).sum()
def work(n):
    # Now and then a new function, since the compiler has threads too.
    return int((total if n % 7 else jax.jit(lambda n: total(n)))(float(n)))
""", product),

    # Its teams have no more threads than there are cores, so a second thread has a team too.
    Case("xgboost", "XGBoost", "xgboost.__version__", SAMPLES + f"""
import concurrent.futures, xgboost
second = concurrent.futures.ThreadPoolExecutor(1)
def train(n):
    return learn(xgboost.XGBClassifier(n_estimators=1, learning_rate=1, base_score=0.5,
                                       n_jobs={THREADS}), n)
def work(n):
    return (train(n) + second.submit(train, n).result()) // 2
""", bound),

    Case("lightgbm", "LightGBM", "lightgbm.__version__", SAMPLES + f"""
import lightgbm
def work(n):
    return learn(lightgbm.LGBMClassifier(n_estimators=1, learning_rate=1, num_leaves=2, verbose=-1,
                                         force_col_wise=True, n_jobs={THREADS}), n)
""", bound),

    # TBB, too, has no more threads than there are cores.
    numba("tbb", threads=2), numba("omp"), numba("workqueue"),

    Case("sklearn-openmp", "scikit-learn, OpenMP", "sklearn.__version__", SAMPLES + """
import sklearn.ensemble
def work(n):
    return learn(sklearn.ensemble.HistGradientBoostingClassifier(
        max_iter=1, learning_rate=1, max_leaf_nodes=2), n)
""", bound),

    # These two have their threads only during a call, or have processes.
    Case("sklearn-jobs", "scikit-learn, `n_jobs` threads", "sklearn.__version__", SAMPLES + f"""
import sklearn.ensemble
def work(n):
    return learn(sklearn.ensemble.RandomForestClassifier({THREADS}, n_jobs={THREADS}), n)
""", bound, threads=1),

    Case("joblib", "joblib, `n_jobs` processes", "joblib.__version__", """
import joblib
def work(n):
    return sum(joblib.Parallel(n_jobs=2)(joblib.delayed(abs)(-n) for _ in range(8))) // 8
""", threads=1),

    Case("dask", "dask, threads", "dask.__version__", f"""
import dask.array
def work(n):
    values = dask.array.arange({ROWS}, chunks={ROWS // 8}) + n
    return values.sum().compute(scheduler='threads', num_workers={THREADS})
""", shifted_total),

    Case("distributed", "dask, a cluster in the kernel", "distributed.__version__", f"""
import distributed, operator
client = distributed.Client(processes=False, n_workers=1, threads_per_worker={THREADS},
                            dashboard_address=None)
def work(n):
    return client.submit(sum, client.map(operator.add, range(8), [n] * 8)).result()
""", lambda n: 28 + 8 * n),

    # A fork shares its parent's network, so its client could reach the parent's server.
    Case("grpc", "gRPC, server and client", "grpc.__version__", f"""
import concurrent.futures, grpc, os
def connect():
    global server, call
    server = grpc.server(concurrent.futures.ThreadPoolExecutor({THREADS}))
    echo = grpc.unary_unary_rpc_method_handler(lambda text, _: b'%s %d' % (text, os.getpid()))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler('s', dict(echo=echo))])
    port = server.add_insecure_port('127.0.0.1:0')
    server.start()
    channel = grpc.insecure_channel(f'127.0.0.1:{{port}}', [('grpc.enable_http_proxy', 0)])
    call = channel.unary_unary('/s/echo')
def work(n):
    replies = [reply.result().split() for reply in [call.future(b'%d' % n) for _ in range(8)]]
    if any(int(pid) != os.getpid() for _, pid in replies):
        raise ConnectionError("the server of another process answered")
    return sum(int(text) for text, _ in replies) // 8
connect()
""", remedy=Remedy("sockets", "", "server.stop(0).wait(); connect()")),

    Case("asyncio", "an asyncio loop on a thread", "platform.python_version()", f"""
import asyncio, platform, socket, threading, time
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
def wait_for(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, loop).result()
(reader, _), (_, writer) = ends = [
    wait_for(asyncio.open_connection(sock=end)) for end in socket.socketpair()]
async def relay(n):
    await asyncio.gather(*(asyncio.to_thread(time.sleep, 0.001) for _ in range({THREADS})))
    await asyncio.sleep(0.001)
    writer.write(b'%d\\n' % n)
    return int(await reader.readline())
def work(n):
    return wait_for(relay(n))
"""),

    Case("logging", "logging's `QueueListener`", "platform.python_version()", """
import logging.handlers, platform, queue
records = queue.Queue()
logging.handlers.QueueListener(records, logging.FileHandler('log')).start()
logging.root.addHandler(logging.handlers.QueueHandler(records))
def work(n):
    logging.warning('%d', n)
    records.join()
    with open('log') as log:
        lines = log.read().split()
    return int(lines[-1]) if len(set(lines)) == len(lines) else 'a line was written twice'
""", threads=2),
]

"""From the flags to a running server. What can fail quickly is tried first."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module

from ...application.embedded import embedded_postgres
from .banner import banner
from .plan import Access, Plan
from .ports import check_certificate, listen
from .projector import KeptProjector


def launch(plan: Plan, say: Callable[[str], None], announce: Callable[[str], None]) -> None:
    settings = plan.server
    check_certificate(settings)
    with ExitStack() as stack:
        listener = stack.enter_context(listen(settings.host, settings.port, "--port"))
        if settings.grpc_port:
            listen(settings.host, settings.grpc_port, "--grpc-port").close()
        plan = replace(plan, server=replace(settings, port=listener.getsockname()[1]))

        # Postgres starts while Python loads the server.
        module = ".worker" if settings.workers == 1 else ".supervisor"
        loading = threading.Thread(target=import_module, args=(module, __package__))
        loading.start()
        url = plan.ledger.database_url or stack.enter_context(embedded_postgres(plan.ledger.data_dir, announce))[0]
        projector = None
        if settings.has_projector:
            projector = stack.enter_context(KeptProjector(replace(plan.ledger, database_url=url)))
        loading.join()

        def ready(access: Access) -> None:
            if projector:
                projector.wait_until_started()
            say(banner(plan, access))

        if settings.workers == 1:
            from .worker import work

            work(plan, listener, ready, announce)
        else:
            from .supervisor import supervise

            supervise(plan, listener, ready)

"""The routes, put together behind their guard."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from polars.exceptions import PolarsError
from sqlalchemy.exc import DBAPIError

from kpiwatch.errors import InputError
from kpiwatch.monitor.monitor import Monitor
from kpiwatch.report.page import FRONTEND
from kpiwatch.web import console, health, incidents, measurements, models, planning
from kpiwatch.web.guards import Guard
from kpiwatch.web.replies import Json, refuse

API = "/api/v1"


def create_app(monitor: Monitor) -> FastAPI:
    app = FastAPI(
        title="kpiwatch",
        version=version("kpiwatch"),
        description='Times are ISO 8601. An error is `{"detail": "what is wrong"}`.',
        openapi_url=f"{API}/openapi.json",
        docs_url=None,  # those pages load from the internet
        redoc_url=None,
        default_response_class=Json,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.monitor = monitor
    for module in (incidents, measurements, planning, models, health, console):
        app.include_router(module.router, prefix=API)
    app.include_router(health.probes)
    app.include_router(console.page)
    for path, folder in (("/shared", FRONTEND), ("/console", console.FRONTEND)):
        app.mount(path, StaticFiles(directory=folder))
    for error in (InputError, RequestValidationError, DBAPIError, OSError, PolarsError):
        app.add_exception_handler(error, refuse)
    app.add_middleware(Guard, monitor.workspace.settings.monitor)
    return app

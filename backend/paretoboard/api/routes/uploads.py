"""Uploads of fronts, tabular MDPs and run archives."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Form, UploadFile

from paretoboard.api.dependencies import Server
from paretoboard.api.parameters import JoinedFields, join_repeated_form_fields
from paretoboard.api.roles import require_role
from paretoboard.formats.tables.table import MAX_BYTES
from paretoboard.services import files as file_service
from paretoboard.services.catalogue import Environment
from paretoboard.services.imports import ImportOptions, Preview
from paretoboard.services.summaries import RunSummary
from paretoboard.services.uploads import UploadOptions
from paretoboard.validation import Input

router = APIRouter(tags=["files"], max_body_size=MAX_BYTES + 2**21, dependencies=[Depends(join_repeated_form_fields)])


class Upload(Input):
    file: UploadFile

    def read_parts(self, options: type[Input], joined: dict[str, str]) -> tuple[bytes, str | None, Any]:
        """Returns the file's bytes, its name, and the other fields validated as `options`."""
        return (
            self.file.file.read(),
            self.file.filename,
            options.validate_input(self.model_dump(exclude={"file"}) | joined),
        )


class FrontUpload(Upload, ImportOptions):
    pass


class TabularMDPUpload(Upload, UploadOptions):
    pass


@router.post("/imports", status_code=201)
@require_role("full")
def create_import(
    upload: Annotated[FrontUpload, Form(media_type="multipart/form-data")], joined: JoinedFields, server: Server
) -> RunSummary:
    """A front from CSV, TSV, text, JSON or .npy, as a finished run. `origin` says how the file was read."""
    return file_service.import_front_file(server, *upload.read_parts(ImportOptions, joined))


@router.post("/imports/preview")
@require_role("full")
def preview_import(
    upload: Annotated[FrontUpload, Form(media_type="multipart/form-data")], joined: JoinedFields, server: Server
) -> Preview:
    """Shows how `POST /imports` would parse the file. Nothing is stored."""
    data, _, options = upload.read_parts(ImportOptions, joined)
    return file_service.preview_front_file(server, data, options)


@router.post("/environments", status_code=201)
@require_role("full")
def upload_environment(
    upload: Annotated[TabularMDPUpload, Form(media_type="multipart/form-data")], joined: JoinedFields, server: Server
) -> Environment:
    """A table of state, action, next state, probability and one reward column for each objective."""
    return file_service.upload_environment(server, *upload.read_parts(UploadOptions, joined))


@router.post("/archives", status_code=201)
@require_role("full")
def restore_archive(file: Annotated[UploadFile, File()], server: Server) -> RunSummary:
    """Opens a run that was downloaded from any installation."""
    return file_service.restore_archive(server, file.file.read())

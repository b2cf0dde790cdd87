"""The annotation layouts of public data sets. Each module is listed in `forms.PUBLIC_DATA_SETS`."""

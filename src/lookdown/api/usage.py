from lookdown.options import DefenceName as DefenceName
from lookdown.options import EffortName as EffortName

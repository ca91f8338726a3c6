ccv_add_tool(ccv-opt ccvOptMain ccv-opt.cpp LINK CCVPipelines)

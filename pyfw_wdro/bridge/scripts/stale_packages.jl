# A function from the folder of our Julia package to the names of the packages that have no valid precompiled code.
# It loads none of them, and leaves the load path as it was.

function (folder::String)
    push!(LOAD_PATH, folder)
    try
        stale = ""
        for name in ("PythonCall", "FrankWolfe", "PyfwWdro")
            package = Base.identify_package(name)
            package !== nothing && Base.root_module_exists(package) && continue
            if package === nothing || Base.locate_package(package) === nothing
                error("the files of $name.jl are in no depot")
            end
            Base.isprecompiled(package) || (stale *= " " * name)
        end
        return stale
    finally
        pop!(LOAD_PATH)
    end
end
